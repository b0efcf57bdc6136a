"""Stored versions scored on rows new to them: at the gate, beside each other, on other data."""

from typing import Any

import numpy as np
import pandas as pd

from flows.problems import classification
from flows.problems.labelled import plain
from flows.problems.task import Comparison, Task
from flows.problems.text.blend import BASELINE
from flows.problems.text.stored import FitName, learned_texts, load
from storage.errors import InputError
from storage.records import DatasetVersion, ModelVersion
from storage.rows import Rows
from storage.store import Store


def decisions(store: Store, version: ModelVersion, fit: FitName, rows: pd.DataFrame) -> pd.DataFrame:
    classifier = load(store, version, fit)
    chances = np.exp(classifier.log_probabilities(rows["text"].tolist()))
    return classification.decide(chances, classifier.classes).assign(label=rows["label"].to_numpy())


def unlearned(store: Store, version: ModelVersion, fit: FitName, rows: pd.DataFrame) -> np.ndarray:
    """Which rows have a text that this fit did not learn from."""
    return ~plain(rows["text"]).isin(plain(learned_texts(store, version, fit))).to_numpy()


def challenge(
    task: Task, rows: pd.DataFrame, decided: dict[str, pd.DataFrame] | None, champion: ModelVersion
) -> Comparison | str:
    """On the challenger's validation `rows`, less those that the champion's trial fit learned from."""
    if decided is None:
        return "there are no validation rows"
    fair = unlearned(task.store, champion, "trial", rows)
    if not fair.any():
        return "the champion learned from every validation row"
    metric = task.gate.metric or "accuracy"
    sides = (
        decided["blend"][fair],
        decisions(task.store, champion, "trial", rows[fair]),
        decided[BASELINE][fair],
    )
    challenger, rival, baseline = (classification.score(side)[metric] or 0.0 for side in sides)
    return Comparison(
        metric=metric,
        higher_is_better=True,
        rows=int(fair.sum()),
        challenger=challenger,
        champion=rival,
        baseline=baseline,
        baseline_name=BASELINE,
        tolerance=task.gate.tolerance,
    )


def compare(
    store: Store, first: ModelVersion, second: ModelVersion, dataset: DatasetVersion, own: bool
) -> dict[str, Any]:
    """On labelled rows that neither learned from. Of their `own` dataset, only the test rows count."""
    rows = _labelled(store, dataset)
    fit: FitName = "served"
    if own and (rows["split"] == "test").any():
        rows = rows[rows["split"] == "test"]
    elif own:
        rows, fit = rows[rows["split"] == "valid"], "trial"
    rows = rows[unlearned(store, first, fit, rows) & unlearned(store, second, fit, rows)]
    if rows.empty:
        raise InputError(
            f"{dataset} has no held-out row that is new to both. Name other rows with --dataset."
        )
    sides = [decisions(store, version, fit, rows) for version in (first, second)]
    return {
        "rows": len(rows),
        "metrics": [classification.score(side) for side in sides],
        "metric": "accuracy",
        "higher_is_better": True,
        **classification.lead(*map(classification.right, sides)),
    }


def evaluate(store: Store, version: ModelVersion, dataset: DatasetVersion) -> dict[str, Any]:
    rows = _labelled(store, dataset)
    decided = decisions(store, version, "served", rows)
    unseen = sorted(set(rows["label"]) - set(version.details["classes"]))
    fresh = decided[unlearned(store, version, "served", rows)]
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


def _labelled(store: Store, dataset: DatasetVersion) -> pd.DataFrame:
    rows = Rows.of(store.root, dataset).read().dropna(subset="label", ignore_index=True)
    if rows.empty:
        raise InputError(f"{dataset} has no labelled rows to score. Use `vigil predict` to label them.")
    return rows
