"""The rows that a classifier learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from flows.problems.classifier.splits import SPLITS
from flows.problems.task import Task
from storage.errors import InputError, unknown

MOST_CLASSES = 2_000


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


def labelled_places(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """By split."""
    return {split: np.flatnonzero((rows["split"] == split) & rows["label"].notna()) for split in SPLITS}


def checked_examples(task: Task) -> Examples:
    if task.test_from:
        raise InputError("--test-from is for prices. Other rows keep the splits that they got at ingest.")
    rows = task.rows.read()
    if rows.empty:
        raise InputError(f"{task.dataset} has no row dated {task.as_of} or earlier. Choose a later day.")
    places = labelled_places(rows)
    examples = Examples(rows, places["train"], places["valid"])
    classes = examples.classes
    if len(classes) < 2:
        found = f"one class only, {classes[0]!r}," if classes else "no label"
        raise InputError(
            f"{task.dataset} has {found} in its training rows. A classifier needs two classes or more."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{task.dataset} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            "If the wrong column was taken for the label, ingest it again with --label-column."
        )
    for name in task.gate.min_recall:
        if name not in classes:
            raise unknown("min_recall class", name, classes)
    return examples


def notes_on(rows: pd.DataFrame, classes: list[str]) -> list[str]:
    """What the scores of a model of these `classes` do not say."""
    notes, places = [], labelled_places(rows)
    if unlabelled := rows["label"].isna().sum():
        notes.append(
            f"Rows left out for having no label: {unlabelled:,}. `vigil predict --unlabelled` labels them."
        )
    if not len(places["valid"]):
        notes.append(
            "There are no validation rows, so the last epoch was kept and confidence is not calibrated."
        )
    if not len(places["test"]):
        notes.append("There are no test rows. Validation rows tuned the model, so their scores flatter.")
    if unlearned := sorted(set(rows["label"].dropna()) - set(classes)):
        notes.append(
            f"Classes with no row to learn from, which count as misses: {', '.join(unlearned[:20])}."
        )
    return notes
