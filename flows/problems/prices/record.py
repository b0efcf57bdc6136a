"""Stored forecasts beside what then happened.

Outcomes are returns of `adj_close` within one version of the dataset, so a split or dividend
between a forecast and its target day is allowed for, however the history has been restated since.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems.prices.baselines import Naive
from flows.problems.prices.forecast import at_levels
from flows.problems.prices.forecaster import KEPT_LEVELS
from flows.problems.prices.panel import Panel
from flows.problems.prices.skill import OWN, Trial
from storage.store import Store

ORIGINS = ("live", "replay", "backfill")
HORIZONS = (1, 5, 20)  # that are scored wherever they are stored, beside the job's own


def rows_of(bars: pd.DataFrame, table: pa.Table, day: str) -> np.ndarray:
    """The row in `bars` of each forecast's ticker on its `as_of` or `target_date`, or -1."""
    wanted = [table["ticker"].to_pandas(), table[day].to_numpy().astype("datetime64[s]")]
    return pd.MultiIndex.from_frame(bars[["ticker", "date"]]).get_indexer(pd.MultiIndex.from_arrays(wanted))


def actual_prices(bars: pd.DataFrame, table: pa.Table) -> np.ndarray:
    """What each forecast's price turned out to be, in the quotes of its own day. NaN if that is unknown."""
    start, end = rows_of(bars, table, "as_of"), rows_of(bars, table, "target_date")
    adjusted = bars["adj_close"].to_numpy()
    return np.where(
        (start < 0) | (end < 0), np.nan, table["last_close"].to_numpy() / adjusted[start] * adjusted[end]
    )


def against_naive(panel: Panel, table: pa.Table, horizon: int) -> dict[str, Any]:
    """Score forecasts of one horizon, at most one for each ticker and day, whose origins `panel` covers."""
    table = table.sort_by([("ticker", "ascending"), ("as_of", "ascending")])
    closes = table["last_close"].to_numpy()
    returns = np.log(actual_prices(panel.bars, table) / closes)
    window = pd.Index(panel.row).get_indexer(rows_of(panel.bars, table, "as_of"))
    known = ~np.isnan(returns) & (window >= 0)
    waiting = table["target_date"].to_numpy() > panel.dates.max()
    counts = {"horizon": horizon, "scored": int(known.sum()), "waiting": int(waiting.sum())}
    counts["without_outcome"] = len(table) - counts["scored"] - counts["waiting"]
    if not known.any():
        return {**counts, "metrics": None, "naive": None, "against_naive": None}
    scored = panel.take(window[known])
    scored.windows.targets[:, horizon - 1] = returns[known]
    own = np.log(at_levels(table, KEPT_LEVELS) / closes[:, None])[known]
    trial = Trial(
        scored, horizon, {OWN: own, "naive": Naive().quantiles(scored, KEPT_LEVELS, [horizon])[:, 0]}
    )
    return {
        **counts,
        "metrics": trial.scores(OWN),
        "naive": trial.scores("naive"),
        "against_naive": trial.against("naive"),
    }


def record(store: Store, job: str, bars: pd.DataFrame, horizon: int) -> list[dict[str, Any]]:
    """A job's record for each origin, at `horizon` and at `HORIZONS`.

    Of the forecasts for one day, the first live one counts. Replays and backfills can be run again, and
    their last one counts.
    """
    runs = [entry.run for entry in store.catalog.entries("forecasts", job)]
    table = store.table("forecasts").read(("run", "in", runs), ("horizon", "in", [*HORIZONS, horizon]))
    if not len(table):
        return []
    keys = table.select(["run", "origin", "horizon", "ticker", "as_of"]).to_pandas()
    keys = keys.iloc[np.argsort(pd.Index(runs).get_indexer(keys["run"]), kind="stable")]
    panel = Panel.build(bars, keys["as_of"].min())
    lines = []
    for origin in ORIGINS:
        for days, own in keys[keys["origin"] == origin].groupby("horizon"):
            own = own.drop_duplicates(["ticker", "as_of"], keep="first" if origin == "live" else "last")
            span = {"origin": origin, "first": str(own["as_of"].min()), "last": str(own["as_of"].max())}
            lines.append(span | against_naive(panel, table.take(own.index.to_numpy()), int(days)))
    return lines
