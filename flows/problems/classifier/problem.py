"""A problem whose rows have an input and one label."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems.base import Inputs, Period, Problem, last_day
from flows.problems.classifier import classification, judging, live, replay, stored
from flows.problems.classifier.examples import checked_examples
from flows.problems.classifier.splits import SPLITS
from flows.problems.classifier.stored import FitName
from flows.problems.task import Task
from storage.records import DatasetVersion, ModelVersion
from storage.store import Store


class Classifier(Protocol):
    @property
    def classes(self) -> list[str]: ...

    def log_probabilities(self, inputs: Sequence[Any], /) -> np.ndarray: ...


class ClassifierProblem(Problem):
    use = "predict"
    replays = "predictions"
    column: str  # that holds a row's input
    noun: str  # for several inputs
    baseline: str  # the stronger of its two

    @abstractmethod
    def load(self, store: Store, version: ModelVersion, fit: FitName = "served") -> Classifier: ...

    @abstractmethod
    def among(self, rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        """Which rows have an input that, but for trifles, one of the others has too."""

    @abstractmethod
    def as_held(self, inputs: Inputs) -> Sequence[str]:
        """What a dataset would have in `column` for each input."""

    def decisions(
        self, store: Store, version: ModelVersion, fit: FitName, rows: pd.DataFrame
    ) -> pd.DataFrame:
        """The `label`, `prediction` and `confidence` of some of a dataset's rows."""
        classifier = self.load(store, version, fit)
        chances = np.exp(classifier.log_probabilities(self.held_inputs(store, rows).values))
        return classification.decide(chances, classifier.classes).assign(label=rows["label"].to_numpy())

    def unlearned(self, store: Store, version: ModelVersion, fit: FitName, rows: pd.DataFrame) -> np.ndarray:
        return ~self.among(rows, stored.learned_rows(store, version, fit))

    def summarise(self, rows: pd.DataFrame) -> dict[str, Any]:
        day = last_day(rows)
        return {
            "splits": {split: int((rows["split"] == split).sum()) for split in SPLITS},
            "classes": rows["label"].value_counts().to_dict(),
            "unlabelled": int(rows["label"].isna().sum()),
            "last_day": day and str(day),
        }

    def check(self, task: Task) -> None:
        checked_examples(task)

    def keep_predictions(
        self, store: Store, version: ModelVersion, inputs: Inputs, decided: pd.DataFrame
    ) -> int:
        return live.keep(store, version, inputs.rows, self.as_held(inputs), decided)

    def evaluate(self, store: Store, version: ModelVersion, dataset: DatasetVersion) -> dict[str, Any]:
        return judging.evaluate(self, store, version, dataset)

    def compare(
        self, store: Store, first: ModelVersion, second: ModelVersion, dataset: DatasetVersion, own: bool
    ) -> dict[str, Any]:
        return judging.compare(self, store, first, second, dataset, own)

    def new_rows(self, old: pd.DataFrame, current: pd.DataFrame) -> pd.DataFrame:
        """Labelled rows whose input is new, or has a new label."""
        old, current = (rows.dropna(subset="label") for rows in (old, current))
        known, now = (pd.MultiIndex.from_frame(rows[[self.column, "label"]]) for rows in (old, current))
        return current[~now.isin(known)]

    def leaks(self, task: Task, parent: ModelVersion) -> bool:
        rows, learned = task.rows.read(), stored.learned_rows(task.store, parent, "trial")
        still = rows[self.column][rows["split"] == "train"]
        return not learned[self.column].isin(still).all()  # one that has left could come back as a test row

    def replay_cutoff(self, period: Period) -> date:
        return period.first - timedelta(days=1)  # a day's labels are what is to be predicted

    def replayed(
        self, version: ModelVersion, rows: pd.DataFrame, tables: Mapping[Period, pa.Table]
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        return replay.replayed(rows, tables, self.baseline)
