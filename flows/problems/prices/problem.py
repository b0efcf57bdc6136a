"""Prices as a problem. Heavy imports wait until they are needed, so that an ingest starts at once."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems.base import Identity, Outcome, Period, Problem, Task, last_day
from storage.blobs import Arrays
from storage.errors import InputError
from storage.readers.oddities import describe
from storage.records import DatasetVersion, ModelVersion
from storage.rows import Rows
from storage.store import Store

RESTATED = 1e-5  # a close that moves by more than this share has been restated


class PriceProblem(Problem):
    kind = "prices"
    use = "forecast"
    replays = "forecasts"

    def merge(
        self, held: pd.DataFrame | None, incoming: pd.DataFrame, identity: Identity, append: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        if identity != Identity():
            raise InputError(
                "--id, --group and --split are not for prices, which are split by day when trained."
            )
        if held is None or not append:
            return incoming, []
        rows = pd.concat([held, incoming], ignore_index=True).drop_duplicates(["ticker", "date"], keep="last")
        return rows.sort_values(["ticker", "date"], ignore_index=True), _seams(held, incoming)

    def summarise(self, rows: pd.DataFrame) -> dict[str, Any]:
        first_day = str(rows["date"].min().date())
        return {"tickers": rows["ticker"].nunique(), "first_day": first_day, "last_day": str(last_day(rows))}

    def check(self, task: Task) -> None:
        from flows.problems.prices.train import Plan

        Plan.make(task, task.rows.read())

    def train(self, task: Task) -> Outcome:
        from flows.problems.prices.train import train

        return train(task)

    def report(self, store: Store, version: ModelVersion) -> dict[str, Any]:
        from flows.problems.prices.report import report

        return report(store, version)

    def forecast(
        self,
        store: Store,
        version: ModelVersion,
        *,
        as_of: date | None,
        horizon: int | None,
        levels: Sequence[float] | None,
    ) -> tuple[pd.DataFrame, list[str]]:
        from flows.problems.prices.forecast import forecast

        return forecast(store, version, as_of, horizon, levels)

    def evaluate(self, store: Store, version: ModelVersion, dataset: DatasetVersion) -> dict[str, Any]:
        from flows.problems.prices.baselines import Naive
        from flows.problems.prices.forecaster import load
        from flows.problems.prices.panel import Panel
        from flows.problems.prices.skill import OWN, Trial

        horizon = version.settings["horizon"]
        panel = Panel.build(Rows.of(store.root, dataset).read()).scored(horizon)
        if not panel:
            raise InputError(f"{dataset} has too few days to score a forecast. Ingest a longer history.")
        notes = []
        if later := panel.scored(horizon, version.cutoff):
            notes.append(f"Scored on the days after {version.cutoff}, the last that {version} learned from.")
        else:
            notes.append(f"{version} learned from days up to {version.cutoff}, which covers all of these.")
        forecasters = {OWN: load(version, store.blobs.by_role(version.blobs)), "naive": Naive()}
        trial = Trial.run(forecasters, later or panel, horizon)
        scores = {"metrics": trial.scores(OWN), "baselines": {"naive": trial.scores("naive")}}
        return {"rows": len(trial.panel), **scores, "against_naive": trial.against("naive"), "notes": notes}

    def replay_cutoff(self, period: Period) -> date:
        return period.first

    def replay(
        self,
        version: ModelVersion,
        blobs: Mapping[str, Arrays],
        rows: pd.DataFrame,
        period: Period,
        members: pd.DataFrame | None,
    ) -> pa.Table:
        from flows.problems.prices.replay import replay

        return replay(version, blobs, rows, period, members)

    def replayed(
        self, version: ModelVersion, rows: pd.DataFrame, tables: Mapping[Period, pa.Table]
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        from flows.problems.prices.replay import replayed

        return replayed(version, rows, tables)


def _seams(held: pd.DataFrame, incoming: pd.DataFrame) -> list[str]:
    """Tickers whose history was restated in part: the new rows disagree with the old ones where they begin."""
    both = incoming.drop_duplicates("ticker").merge(held, on=["ticker", "date"], suffixes=("", "_held"))
    earlier = both["date"] > both["ticker"].map(held.groupby("ticker")["date"].min())
    moved = ~np.isclose(both["adj_close"], both["adj_close_held"], rtol=RESTATED, atol=0)
    message = (
        "Prices are restated for {}, but not the rows held before the new ones. Ingest the whole history of"
    )
    return describe(both[earlier & moved], message, "ticker")


PROBLEM = PriceProblem()
