"""Training a forecaster beside its baselines."""

import logging
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from flows.problems.base import Comparison, Outcome, Task
from flows.problems.prices.baselines import BASELINES
from flows.problems.prices.forecaster import load
from flows.problems.prices.panel import Panel, bars_dates
from flows.problems.prices.sessions import check_calendar
from flows.problems.prices.skill import OWN, Trial
from sequence.forecasting.windows import MIN_HISTORY
from storage.errors import InputError
from storage.records import ModelVersion, Score

log = logging.getLogger("vigil")
LEAST_TRAINING_DAYS = 100
TOLERANCE = 0.01  # of the champion's pinball loss, at the gate


@dataclass(frozen=True)
class Plan:
    """The last target day of each split."""

    train: date
    valid: date
    test: date

    @classmethod
    def make(cls, task: Task, bars: pd.DataFrame) -> "Plan":
        days = np.unique(bars_dates(bars))
        tenth = len(days) // 10
        before_test = (
            int(np.searchsorted(days, np.datetime64(task.test_from))) if task.test_from else len(days) - tenth
        )
        if task.test_from and before_test == len(days):
            raise InputError(
                f"--test-from {task.test_from} is after the last day of {task.dataset}. Choose an earlier day."
            )
        training = bars[bars_dates(bars) < days[before_test - tenth]] if before_test > tenth > 0 else bars[:0]
        if (longest := max(training["ticker"].value_counts(), default=0)) < LEAST_TRAINING_DAYS:
            raise InputError(
                f"{task.dataset} has too few days: {len(days)} in all, which leave {longest} of one ticker to train on, "
                f"and {LEAST_TRAINING_DAYS} are needed. Ingest a longer history, or start the test later."
            )
        if (spacing := bars["date"].groupby(bars["ticker"]).diff().median().days) > 4:
            raise InputError(f"The bars of {task.dataset} are {spacing} days apart. Ingest daily prices.")
        return cls(*(days[stop - 1].item() for stop in (before_test - tenth, before_test, len(days))))


def train(task: Task) -> Outcome:
    bars, horizon, kind = task.rows.read(), task.settings.horizon, task.model.load()
    plan = Plan.make(task, bars)
    check_calendar(task.settings.calendar)
    panel = Panel.prepare(task, bars)
    spans = {
        "valid": panel.scored(horizon, plan.train, plan.valid),
        "test": panel.scored(horizon, plan.valid),
    }

    learn = panel.between(None, plan.train)
    log.info("%s: %s training windows, up to %s", task.job, f"{len(learn):,}", plan.train)
    forecasters = {name: baseline.fit(task, learn) for name, baseline in BASELINES.items()}
    trial = forecasters.get(task.model.name) or kind.fit(task, learn, panel.between(plan.train, plan.valid))
    del learn
    log.info("%s: fitting again, up to %s", task.job, plan.test)
    served = kind.fit(task, panel.between(None, plan.test), trial=trial)

    trials = {
        split: Trial.run({OWN: trial, **forecasters}, span, horizon) for split, span in spans.items() if span
    }
    scores = [
        Score("model", task.model.name, split, tried.scores(OWN))
        if name == OWN
        else Score("baseline", name, split, tried.scores(name))
        for split, tried in trials.items()
        for name in tried.quantiles
    ]
    shown = next(reversed(trials), None)
    return Outcome(
        blobs={"trial": trial.save(), "served": served.save()},
        scores=scores,
        parameters=served.parameters,
        cutoff=plan.test,
        details={
            "ends": {split: str(day) for split, day in vars(plan).items()},
            "curve": trial.curve,
            "split": shown,
            "analysis": trials[shown].analysis() if shown else None,
        },
        notes=_notes(panel),
        compare=partial(_compare, task, trials.get("valid")),
    )


def _notes(panel: Panel) -> list[str]:
    short = [ticker for ticker, _, origins in panel.series() if not len(origins)]
    return [f"Tickers left out for having under {MIN_HISTORY} days: {', '.join(short)}."] if short else []


def _compare(task: Task, valid: Trial | None, champion: ModelVersion) -> Comparison | str:
    """Pinball loss on the challenger's validation days, less those that the champion's trial fit learned from."""
    if champion.settings["horizon"] != task.settings.horizon:
        return "the champion has another horizon"
    if valid is None:
        return "there are no validation days"
    fair = valid.days > np.datetime64(champion.details["ends"]["train"])
    if not fair.any():
        return "the champion learned from every validation day"
    rival = load(champion, task.store.blobs.by_role(champion.blobs), "trial")
    loss = float(Trial.run({OWN: rival}, valid.panel.take(fair), valid.horizon).losses(OWN).mean())
    return Comparison(
        metric="pinball_bp",
        higher_is_better=False,
        rows=int(fair.sum()),
        challenger=float(valid.losses(OWN)[fair].mean()),
        champion=loss,
        baseline=float(valid.losses("naive")[fair].mean()),
        baseline_name="naive",
        tolerance=TOLERANCE * loss,
    )
