"""What a text model must do to take its place in a blend."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from flows.problems.task import Task
from storage.blobs import Arrays

if TYPE_CHECKING:
    from flows.problems.text.encoder import Encoder


@dataclass(frozen=True)
class Examples:
    """The rows of a task, and the places of those to learn from and to check against."""

    rows: pd.DataFrame
    learn: np.ndarray
    check: np.ndarray

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.rows["label"].iloc[self.learn]))

    @cached_property
    def targets(self) -> np.ndarray:
        """Each row's place in `classes`, or -1."""
        return pd.Index(self.classes).get_indexer(self.rows["label"])

    @cached_property
    def known(self) -> np.ndarray:
        """The rows to check against whose class can be learned."""
        return self.check[self.targets[self.check] >= 0]

    def texts(self, places: np.ndarray) -> list[str]:
        return self.rows["text"].iloc[places].tolist()


class Member(ABC):
    """One voice in a blend."""

    typical_weight: float  # what its scores are multiplied by, until validation rows say otherwise

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """(len(texts), classes), higher for likelier classes."""

    @abstractmethod
    def save(self, role: str) -> dict[str, Arrays]:
        """Blobs by role: its own under `role`, and any that its trial and served fits share."""

    @classmethod
    @abstractmethod
    def load(cls, settings: Any, blobs: Mapping[str, Arrays], role: str) -> Self: ...

    def graph(self, text: str) -> dict[str, Any] | None:
        """A drawing of how it sees a text, if it has one."""
        return None


class TextModel(Member):
    """A line of the model table."""

    parameters: int
    curve: Sequence[dict[str, Any]] = ()
    notes: Sequence[str] = ()

    @classmethod
    @abstractmethod
    def fit(cls, task: Task, examples: Examples, trial: Any = None) -> Self:
        """Learn. A refit has no rows to check against, and takes its choices from the `trial` fit."""

    def encoder(self) -> "Encoder | None":
        """A pretrained encoder that it holds unchanged, and the blend may use too."""
        return None
