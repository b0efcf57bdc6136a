"""Stored versions scored on rows new to them: at the gate, beside each other, on other data."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from flows.problems.labelled.stored import FitName
from flows.problems.task import Comparison, Task
from storage.errors import InputError
from storage.records import DatasetVersion, ModelVersion
from storage.rows import Rows
from storage.store import Store

if TYPE_CHECKING:
    from flows.problems.labelled.problem import LabelledProblem


def challenge(
    problem: "LabelledProblem",
    task: Task,
    rows: pd.DataFrame,
    decided: tuple[pd.DataFrame, pd.DataFrame] | None,
    champion: ModelVersion,
) -> Comparison | str:
    """On the challenger's validation `rows`, less those that the champion's trial fit learned from.

    `decided` is what the challenger and the baseline made of them.
    """
    if decided is None:
        return "there are no validation rows"
    fair = problem.unlearned(task.store, champion, "trial", rows)
    if not fair.any():
        return "the champion learned from every validation row"
    metric = task.gate.metric or problem.gate_metrics[0]
    sides = (
        decided[0][fair],
        problem.decisions(task.store, champion, "trial", rows[fair]),
        decided[1][fair],
    )
    challenger, rival, baseline = (problem.scoring.score(side)[metric] or 0.0 for side in sides)
    return Comparison(
        metric=metric,
        higher_is_better=problem.higher_is_better,
        rows=int(fair.sum()),
        challenger=challenger,
        champion=rival,
        baseline=baseline,
        baseline_name=problem.baseline,
        tolerance=problem.tolerance(task.gate, rival),
    )


def compare(
    problem: "LabelledProblem",
    store: Store,
    first: ModelVersion,
    second: ModelVersion,
    dataset: DatasetVersion,
    own: bool,
) -> dict[str, Any]:
    """On labelled rows that neither learned from. Of their `own` dataset, only the test rows count."""
    rows = _labelled(problem, store, dataset)
    fit: FitName = "served"
    if own and (rows["split"] == "test").any():
        rows = rows[rows["split"] == "test"]
    elif own:
        rows, fit = rows[rows["split"] == "valid"], "trial"
    rows = rows[problem.unlearned(store, first, fit, rows) & problem.unlearned(store, second, fit, rows)]
    if rows.empty:
        raise InputError(
            f"{dataset} has no held-out row that is new to both. Name other rows with --dataset."
        )
    sides = [problem.decisions(store, version, fit, rows) for version in (first, second)]
    return {
        "rows": len(rows),
        "metrics": [problem.scoring.score(side) for side in sides],
        "metric": problem.gate_metrics[0],
        "higher_is_better": problem.higher_is_better,
        **problem.scoring.lead_in(problem.gate_metrics[0], *sides),
    }


def evaluate(
    problem: "LabelledProblem", store: Store, version: ModelVersion, dataset: DatasetVersion
) -> dict[str, Any]:
    rows = _labelled(problem, store, dataset)
    decided = problem.decisions(store, version, "served", rows)
    unseen = sorted(set(problem.classes_in(rows[problem.answer])) - set(version.details["classes"]))
    fresh = decided[problem.unlearned(store, version, "served", rows)]
    notes = []
    if unseen:
        notes.append(f"{version} never saw these classes, which count as misses: {', '.join(unseen)}.")
    if len(fresh) < len(rows):
        notes.append(
            f"{version} learned from {len(rows) - len(fresh):,} of these {problem.noun}, which flatters "
            "its scores. metrics_unlearned leaves them out."
        )
    return {
        "rows": len(rows),
        "metrics": problem.scoring.score(decided),
        "metrics_unlearned": problem.scoring.score(fresh) if len(fresh) else None,
        "intervals": problem.scoring.intervals(decided),
        "by_class": problem.scoring.by_class(decided),
        "unseen_classes": unseen,
        "notes": notes,
    }


def _labelled(problem: "LabelledProblem", store: Store, dataset: DatasetVersion) -> pd.DataFrame:
    rows = Rows.of(store.root, dataset).read().dropna(subset=problem.answer, ignore_index=True)
    if rows.empty:
        raise InputError(f"{dataset} has no labelled rows to score. Use `vigil predict` to label them.")
    return rows
