"""Text as a problem. Heavy imports wait until they are needed, so that an ingest starts at once."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems import classification, labelled
from flows.problems.base import Identity, Period, Problem, last_day
from flows.problems.task import Outcome, Task
from flows.training.progress import progress
from storage.blobs import Arrays
from storage.records import DatasetVersion, ModelVersion
from storage.store import Store

ILLUSTRATED = 20  # documents on a page of explanations


class TextProblem(Problem):
    kind = "text"
    use = "predict"
    replays = "predictions"
    gate_metrics = ("accuracy", "balanced_accuracy", "macro_f1")

    def merge(
        self, held: pd.DataFrame | None, incoming: pd.DataFrame, identity: Identity, append: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        return labelled.merge(held, incoming, "text", identity, append)

    def summarise(self, rows: pd.DataFrame) -> dict[str, Any]:
        day = last_day(rows)
        return {
            "splits": {split: int((rows["split"] == split).sum()) for split in labelled.SPLITS},
            "classes": rows["label"].value_counts().to_dict(),
            "unlabelled": int(rows["label"].isna().sum()),
            "last_day": day and str(day),
        }

    def check(self, task: Task) -> None:
        from flows.problems.text.train import checked_examples

        checked_examples(task)

    def train(self, task: Task) -> Outcome:
        from flows.problems.text.train import train

        return train(task)

    def report(self, store: Store, version: ModelVersion) -> dict[str, Any]:
        from flows.problems.text.live import record
        from flows.problems.text.report import report

        return {**report(store, version), "record": record(store, version)}

    def predict(
        self,
        store: Store,
        version: ModelVersion,
        inputs: Sequence[str],
        *,
        probabilities: bool,
        explain: bool,
    ) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
        from flows.problems.text.stored import load

        classifier = load(store, version)
        chances = np.exp(classifier.log_probabilities(inputs))
        rows = classification.decide(chances, classifier.classes)
        if probabilities:
            rows = rows.join(pd.DataFrame(chances, columns=[f"p_{name}" for name in classifier.classes]))
        if not explain:
            return rows, []

        from flows.problems.text import explain as explaining

        words, shown = [], []
        with progress("Explaining", len(inputs)) as advance:
            for at, text in enumerate(inputs):
                found = (explaining.illustrate if at < ILLUSTRATED else explaining.explain)(classifier, text)
                words.append(", ".join(word["word"] for word in found["words"]))
                if at < ILLUSTRATED:
                    shown.append({"row": at + 1, "confidence": rows["confidence"][at], **found})
                advance()
        return rows.assign(explanation=pd.Series(words, dtype="str")), shown

    def keep_predictions(
        self, store: Store, version: ModelVersion, inputs: pd.DataFrame, column: str, decided: pd.DataFrame
    ) -> int:
        from flows.problems.text.live import keep

        return keep(store, version, inputs, column, decided)

    def evaluate(self, store: Store, version: ModelVersion, dataset: DatasetVersion) -> dict[str, Any]:
        from flows.problems.text.judging import evaluate

        return evaluate(store, version, dataset)

    def compare(
        self, store: Store, first: ModelVersion, second: ModelVersion, dataset: DatasetVersion, own: bool
    ) -> dict[str, Any]:
        from flows.problems.text.judging import compare

        return compare(store, first, second, dataset, own)

    def new_rows(self, old: pd.DataFrame, current: pd.DataFrame) -> pd.DataFrame:
        """Labelled rows whose text is new, or has a new label."""
        old, current = (rows.dropna(subset="label") for rows in (old, current))
        known, now = (pd.MultiIndex.from_frame(rows[["text", "label"]]) for rows in (old, current))
        return current[~now.isin(known)]

    def drift(self, old: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
        from flows.problems.text.drift import drift

        return drift(old, new)

    def leaks(self, task: Task, parent: ModelVersion) -> bool:
        from flows.problems.text.stored import learned_texts

        rows = task.rows.read()
        learned, still = learned_texts(task.store, parent, "trial"), rows["text"][rows["split"] == "train"]
        return not learned.isin(still).all()  # a row that has left training could come back as a test row

    def replay_cutoff(self, period: Period) -> date:
        return period.first - timedelta(days=1)  # a day's labels are what is to be predicted

    def replay(
        self,
        version: ModelVersion,
        blobs: Mapping[str, Arrays],
        rows: pd.DataFrame,
        period: Period,
        members: pd.DataFrame | None,
    ) -> pa.Table:
        from flows.problems.text.replay import replay

        return replay(version, blobs, rows, period)

    def replayed(
        self, version: ModelVersion, rows: pd.DataFrame, tables: Mapping[Period, pa.Table]
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        from flows.problems.text.replay import replayed

        return replayed(rows, tables)


PROBLEM = TextProblem()
