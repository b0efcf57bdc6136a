"""Text as a problem. Heavy imports wait until they are needed, so that an ingest starts at once."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems import classification, labelled
from flows.problems.base import Identity, Outcome, Period, Problem, Task, last_day
from flows.training.progress import progress
from storage.blobs import Arrays
from storage.errors import InputError
from storage.records import DatasetVersion, ModelVersion
from storage.rows import Rows
from storage.store import Store

ILLUSTRATED = 20  # documents on a page of explanations


class TextProblem(Problem):
    kind = "text"
    use = "predict"
    replays = "predictions"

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
        from flows.problems.text.report import report

        return report(store, version)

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

    def evaluate(self, store: Store, version: ModelVersion, dataset: DatasetVersion) -> dict[str, Any]:
        from flows.problems.text.stored import learned_texts

        rows = Rows.of(store.root, dataset).read().dropna(subset="label", ignore_index=True)
        if rows.empty:
            raise InputError(f"{dataset} has no labelled rows to score. Use `vigil predict` to label them.")
        decided, _ = self.predict(store, version, rows["text"].tolist(), probabilities=False, explain=False)
        decided["label"] = rows["label"]
        unseen = sorted(set(rows["label"]) - set(version.details["classes"]))
        fresh = decided[~rows["text"].isin(learned_texts(store, version, "served"))]
        notes = []
        if unseen:
            notes.append(f"{version} never saw these classes, which count as misses: {', '.join(unseen)}.")
        if len(fresh) < len(rows):
            notes.append(
                f"{version} learned from {len(rows) - len(fresh):,} of these texts, which flatters its scores. "
                "metrics_unlearned leaves them out."
            )
        return {
            "rows": len(rows),
            "metrics": classification.score(decided),
            "metrics_unlearned": classification.score(fresh) if len(fresh) else None,
            "intervals": classification.intervals(decided),
            "by_class": classification.by_class(decided),
            "unseen_classes": unseen,
            "notes": notes,
        }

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
