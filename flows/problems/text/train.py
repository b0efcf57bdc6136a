"""Training a text classifier beside its baselines."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from flows.problems import classification
from flows.problems.base import NOT_REFITTED, last_day
from flows.problems.labelled import SPLITS
from flows.problems.task import Outcome, Task
from flows.problems.text import audit
from flows.problems.text.blend import (
    BASELINE,
    LINEAR,
    OPENING,
    Blend,
    fit_weights,
    member_of,
    scores_of,
    weigh,
)
from flows.problems.text.judging import challenge
from flows.problems.text.linear import LinearMember
from flows.problems.text.member import Examples, Member, TextModel
from flows.training.config import OutOfTime
from storage.errors import InputError, unknown
from storage.records import Score

log = logging.getLogger("vigil")
MOST_CLASSES = 2_000


@dataclass(frozen=True)
class Fit:
    """The members of the job's blend and the baseline, fitted to the same rows."""

    examples: Examples
    members: dict[str, Member]
    own: TextModel
    blended: list[str]

    @classmethod
    def make(cls, task: Task, examples: Examples, trial: "Fit | None" = None) -> "Fit":
        blended = [task.model.name, LINEAR] if getattr(task.settings, "blend", False) else [task.model.name]
        members = {
            name: member_of(name).fit(task, examples, trial and trial.members[name])
            for name in dict.fromkeys([BASELINE, *blended])
        }
        own = members[task.model.name]
        wanted = LINEAR in blended and task.settings.opening and time.monotonic() < task.deadline
        if (OPENING in trial.members if trial else wanted) and (encoder := own.encoder()):
            members[OPENING] = member_of(OPENING).learn(task, examples, encoder)
            blended.append(OPENING)
        return cls(examples, members, own, blended)

    def scores(self, places: np.ndarray) -> dict[str, np.ndarray]:
        return scores_of(self.members, self.examples.texts(places), len(self.examples.classes))

    def blend(self, weights: dict[str, float]) -> Blend:
        return Blend(self.examples.classes, {name: self.members[name] for name in weights}, weights)

    def decisions(
        self, places: np.ndarray, scores: dict[str, np.ndarray], weightings: dict[str, dict[str, float]]
    ) -> dict[str, pd.DataFrame]:
        """What each weighting of the members, and the commonest class, makes of some rows."""
        labels = self.examples.rows["label"]
        truth = pd.DataFrame({"row": places, "label": labels.iloc[places].to_numpy()})
        decided = {
            name: truth.join(classification.decide(np.exp(weigh(scores, weights)), self.examples.classes))
            for name, weights in weightings.items()
        }
        return {**decided, "majority": truth.assign(prediction=labels.iloc[self.examples.learn].mode()[0])}


def train(task: Task) -> Outcome:
    examples = checked_examples(task)
    rows = examples.rows
    places = {split: _labelled(rows, split) for split in SPLITS}
    log.info(
        "%s: %s training rows in %d classes", task.job, f"{len(examples.learn):,}", len(examples.classes)
    )

    trial = served = Fit.make(task, examples)
    checked = trial.scores(examples.check)
    weightings = _weightings(trial, checked)
    decisions = {"valid": trial.decisions(examples.check, checked, weightings)}
    if refit := task.settings.refit and len(examples.check) > 0:
        log.info("%s: fitting again, with the validation rows", task.job)
        with suppress(OutOfTime):
            served = Fit.make(
                task, Examples(rows, np.union1d(examples.learn, examples.check), np.arange(0)), trial
            )
    decisions["test"] = served.decisions(places["test"], served.scores(places["test"]), weightings)
    decisions = {split: decided for split, decided in decisions.items() if len(places[split])}

    own, weights, valid = trial.own, weightings["blend"], decisions.get("valid")
    baseline = trial.members[BASELINE]
    assert isinstance(baseline, LinearMember)
    doubted = audit.suspects(examples, baseline, weightings[BASELINE][BASELINE], task.seed)
    held_out = [decided["blend"].assign(origin=split) for split, decided in decisions.items()]
    return Outcome(
        blobs=trial.blend(weights).save("trial") | served.blend(weights).save("served"),
        scores=[
            score for split, decided in decisions.items() for score in _scores(task, trial, split, decided)
        ],
        parameters=served.own.parameters,
        cutoff=last_day(rows),
        details={
            "rows": {split: len(chosen) for split, chosen in places.items()},
            "classes": served.examples.classes,
            "weights": weights,
            "refitted": served is not trial,
            "curve": own.curve,
            "lead": {split: _lead(decided) for split, decided in decisions.items()},
        },
        notes=[
            *own.notes,
            *[NOT_REFITTED] * (refit and served is trial),
            *_notes(rows, places, served.examples.classes),
        ],
        compare=partial(challenge, task, rows.iloc[examples.check], valid),
        predictions=pd.concat([*held_out, doubted.assign(origin="train")], ignore_index=True),
        recalls={line["label"]: line["recall"] for line in classification.by_class(valid["blend"])}
        if valid
        else {},
    )


def _labelled(rows: pd.DataFrame, split: str) -> np.ndarray:
    return np.flatnonzero((rows["split"] == split) & rows["label"].notna())


def checked_examples(task: Task) -> Examples:
    if task.test_from:
        raise InputError("--test-from is for prices. Text keeps the splits that it was given at ingest.")
    rows = task.rows.read()
    if rows.empty:
        raise InputError(f"{task.dataset} has no row dated {task.as_of} or earlier. Choose a later day.")
    examples = Examples(rows, _labelled(rows, "train"), _labelled(rows, "valid"))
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


def _weightings(trial: Fit, scores: dict[str, np.ndarray]) -> dict[str, dict[str, float]]:
    """The weights of each member alone, and of the blend that is served, fitted on validation rows."""
    targets = trial.examples.targets[trial.examples.check]

    def fitted(names: list[str]) -> dict[str, float]:
        typical = [trial.members[name].typical_weight for name in names]
        weights = fit_weights([scores[name][targets >= 0] for name in names], targets[targets >= 0], typical)
        return dict(zip(names, weights, strict=True))

    return {"blend": fitted(trial.blended), **{name: fitted([name]) for name in trial.members}}


def _scores(task: Task, fit: Fit, split: str, decided: dict[str, pd.DataFrame]) -> list[Score]:
    values = {name: classification.score(rows) for name, rows in decided.items()}
    parts = [*fit.blended, "blend"] if len(fit.blended) > 1 else []
    return [
        Score("model", task.model.name, split, values["blend"]),
        *(Score("part", name, split, values[name]) for name in parts),
        *(Score("baseline", name, split, values[name]) for name in ("majority", BASELINE)),
    ]


def _lead(decided: dict[str, pd.DataFrame]) -> dict[str, object]:
    return classification.lead(*(classification.right(decided[name]) for name in ("blend", BASELINE)))


def _notes(rows: pd.DataFrame, places: dict[str, np.ndarray], classes: list[str]) -> list[str]:
    notes = []
    if unlabelled := rows["label"].isna().sum():
        notes.append(
            f"Rows left out for having no label: {unlabelled:,}. `vigil predict --unlabelled` labels them."
        )
    if not len(places["valid"]):
        notes.append(
            "There are no validation rows, so the last epoch was kept and confidence is not calibrated."
        )
    if not len(places["test"]):
        notes.append(
            "There are no test rows. Validation rows chose the epoch and the blend, so their scores flatter."
        )
    if unlearned := sorted(set(rows["label"].dropna()) - set(classes)):
        notes.append(
            f"Classes with no row to learn from, which count as misses: {', '.join(unlearned[:20])}."
        )
    return notes
