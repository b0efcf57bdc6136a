"""A problem whose rows have an input and one label."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems.base import Period
from flows.problems.classifier import classification, replay
from flows.problems.classifier.examples import checked_examples
from flows.problems.labelled.problem import LabelledProblem
from flows.problems.labelled.stored import FitName
from flows.problems.task import Task
from storage.blobs import Holder
from storage.records import ModelVersion
from storage.store import Store


class Classifier(Protocol):
    @property
    def classes(self) -> list[str]: ...

    def log_probabilities(self, inputs: Sequence[Any], /) -> np.ndarray: ...


class ClassifierProblem(LabelledProblem):
    replays = "predictions"
    extras = ("probabilities", "explain")
    scoring = classification

    @abstractmethod
    def load(self, store: Holder, version: ModelVersion, fit: FitName = "served") -> Classifier: ...

    def decisions(
        self, store: Store, version: ModelVersion, fit: FitName, rows: pd.DataFrame
    ) -> pd.DataFrame:
        classifier = self.load(store, version, fit)
        chances = np.exp(classifier.log_probabilities(self.held_inputs(store, rows).values))
        return classification.decide(chances, classifier.classes).assign(label=rows["label"].to_numpy())

    def check(self, task: Task) -> None:
        checked_examples(task)

    def replay_cutoff(self, period: Period) -> date:
        return period.first - timedelta(days=1)  # a day's labels are what is to be predicted

    def replayed(
        self, version: ModelVersion, rows: pd.DataFrame, tables: Mapping[Period, pa.Table]
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        return replay.replayed(rows, tables, self.baseline)
