"""The rows that a classifier learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from flows.problems.labelled.checks import check_classes, checked_rows, labelled_places
from flows.problems.task import Task
from storage.errors import InputError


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

    def inputs(self, places: np.ndarray) -> list[str]:
        """Every kind has its input in the first column."""
        return self.rows.iloc[places, 0].tolist()

    def for_refit(self) -> "Examples":
        return Examples(self.rows, np.union1d(self.learn, self.check), np.arange(0))


def checked_examples(task: Task) -> Examples:
    rows = checked_rows(task)
    places = labelled_places(rows)
    examples = Examples(rows, places["train"], places["valid"])
    classes = examples.classes
    if len(classes) < 2:
        found = f"one class only, {classes[0]!r}," if classes else "no label"
        raise InputError(
            f"{task.dataset} has {found} in its training rows. A classifier needs two classes or more."
        )
    check_classes(task, classes)
    return examples
