"""Making forecasts, storing them, and laying them out for people."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from flows.problems.prices.forecaster import KEPT_LEVELS, Forecaster, load
from flows.problems.prices.panel import Panel, bars_dates
from flows.problems.prices.sessions import calendars, following, knows_holidays, sessions
from sequence.forecasting.config import check_request
from sequence.forecasting.windows import MIN_HISTORY
from storage.blobs import Holder, key_of
from storage.errors import InputError
from storage.records import Entry, ModelVersion
from storage.rows import Rows
from storage.store import Store

log = logging.getLogger("vigil")
SHOWN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
RECENT = 90  # days in which a ticker's bars are checked against its calendar
LONGEST_HOLIDAY = 14  # days
FURTHEST_TARGET = 30  # days that the longest horizon usually spans


@dataclass(frozen=True)
class Tonight:
    """The last window of every ticker that is still trading."""

    panel: Panel
    day: date
    notes: list[str]

    @classmethod
    def of(cls, store: Store, version: ModelVersion, as_of: date | None) -> "Tonight":
        dataset = store.dataset(version.dataset)
        bars = Rows.of(store.root, dataset).until(as_of).read()
        return cls.after(bars, version, str(dataset), as_of)

    @classmethod
    def after(cls, bars: pd.DataFrame, version: ModelVersion, name: str, as_of: date | None) -> "Tonight":
        if bars.empty:
            raise InputError(f"{name} starts after {as_of}. Choose a later --as-of.")
        day = bars_dates(bars).max()
        last = bars.drop_duplicates("ticker", keep="last")
        calendar = calendars(bars, version.settings["calendar"])
        behind = _behind(last, calendar)
        panel = Panel.build(bars, day - LONGEST_HOLIDAY)
        panel = panel.take(np.isin(panel.row, last.index[~behind]))
        short = last[~behind & ~last.index.isin(panel.row)]
        stopped = [f"{row.ticker} (last bar {row.date:%Y-%m-%d})" for row in last[behind].itertuples()]
        faults = {
            "No forecast for tickers that are halted, delisted or not up to date": stopped,
            f"No forecast for tickers with under {MIN_HISTORY} days": short["ticker"].tolist(),
            "Target dates may be wrong for tickers that traded while their calendar was closed (train with "
            "--set calendar=CODE)": _off_calendar(bars[bars_dates(bars) > day - RECENT], calendar),
            "Target dates count every weekday where exchange_calendars does not list the holidays": [
                name for name in calendar.unique() if not knows_holidays(name, day + FURTHEST_TARGET)
            ],
        }
        return cls(
            panel, day.item(), [f"{fault}: {', '.join(names)}." for fault, names in faults.items() if names]
        )


def _behind(last: pd.DataFrame, calendar: pd.Series) -> np.ndarray:
    """Which tickers' exchanges have traded since their last bars.

    A whole exchange may lag the newest bar by one session: when New York closes, a coin's day is not over.
    """
    own, days = calendar[last["ticker"]].to_numpy(), bars_dates(last)
    ahead = following(own, days.clip(days.max() - 2 * LONGEST_HOLIDAY), 2)
    newest = pd.Series(days).groupby(own).transform("max").to_numpy()
    return (ahead[:, 0] <= newest) | (ahead[:, 1] <= days.max()) | (days < days.max() - LONGEST_HOLIDAY)


def _off_calendar(bars: pd.DataFrame, calendar: pd.Series) -> list[str]:
    odd: list[str] = []
    for name, own in bars.groupby(bars["ticker"].map(calendar)):
        days = bars_dates(own)
        odd += (
            own["ticker"][~np.isin(days, sessions(name, days.min() - RECENT, days.max()))].unique().tolist()
        )
    return odd


def make(
    version: ModelVersion, forecaster: Forecaster, panel: Panel, horizon: int, levels: Sequence[float]
) -> pa.Table:
    """A row of the forecasts table for each window and each day up to `horizon`, in quoted prices."""
    horizons, kept = np.arange(1, horizon + 1), sorted({*KEPT_LEVELS, *levels})
    tickers, days, closes = panel.at_origins("ticker"), panel.dates[panel.row], panel.at_origins("close")
    prices = closes[:, None, None] * np.exp(
        forecaster.quantiles(panel, kept, horizons.tolist()).astype(float)
    )
    calendar = calendars(panel.bars, version.settings["calendar"])[tickers].to_numpy()
    rows = len(panel) * horizon

    def lists(values: np.ndarray) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), len(kept)).cast(pa.list_(pa.float64()))

    return pa.table(
        {
            "job": pa.repeat(version.name, rows),
            "version": pa.repeat(version.number, rows),
            "ticker": pa.array(tickers.repeat(horizon), pa.string()),
            "as_of": days.repeat(horizon),
            "horizon": np.tile(horizons, len(panel)),
            "target_date": following(calendar, days, horizon).ravel(),
            "last_close": closes.repeat(horizon),
            "levels": lists(np.tile(kept, rows)),
            "quantiles": lists(prices),
        }
    )


def forecast(
    store: Store,
    version: ModelVersion,
    as_of: date | None,
    horizon: int | None,
    levels: Sequence[float] | None,
) -> tuple[pd.DataFrame, list[str]]:
    """Forecast from the dataset's latest version, and store the forecast unless that very one is stored."""
    dataset, tonight = store.dataset(version.dataset), Tonight.of(store, version, as_of)
    table, horizon, levels, notes = _asked(store, version, tonight, str(dataset), horizon, levels)
    hindsight = _has_hindsight(version, tonight)
    origin = "replay" if hindsight or str(tonight.day) < dataset.summary["last_day"] else "live"
    key = key_of([version.run, dataset.run, str(tonight.day), horizon, sorted({*KEPT_LEVELS, *levels})])
    entry = Entry(event="forecasts", name=version.name, number=version.number, key=key)
    store.commit_once(entry, table.append_column("origin", pa.repeat(origin, len(table))))
    return laid_out(table, levels), notes


def forecast_from(
    store: Holder,
    version: ModelVersion,
    bars: pd.DataFrame,
    as_of: date | None,
    horizon: int | None,
    levels: Sequence[float] | None,
) -> tuple[pd.DataFrame, list[str]]:
    known = bars[bars_dates(bars) <= np.datetime64(as_of)] if as_of else bars
    tonight = Tonight.after(
        known.sort_values(["ticker", "date"], ignore_index=True), version, "The input", as_of
    )
    table, _, levels, notes = _asked(store, version, tonight, "the input", horizon, levels)
    return laid_out(table, levels), notes


def _has_hindsight(version: ModelVersion, tonight: Tonight) -> bool:
    return version.cutoff is not None and tonight.day < version.cutoff


def _asked(
    store: Holder,
    version: ModelVersion,
    tonight: Tonight,
    name: str,
    horizon: int | None,
    levels: Sequence[float] | None,
) -> tuple[pa.Table, int, Sequence[float], list[str]]:
    """The forecasts, the horizon and levels that they have, and notes."""
    horizon = version.settings["horizon"] if horizon is None else horizon
    levels = SHOWN_LEVELS if levels is None else sorted({round(level, 6) for level in levels})
    try:
        check_request(levels, [horizon])
    except ValueError as error:
        raise InputError(str(error)) from None
    forecaster = load(version, store.blobs.by_role(version.blobs))
    if horizon > forecaster.longest:
        raise InputError(
            f"{version} forecasts {forecaster.longest} day ahead, not {horizon}. "
            "Leave out --horizon, or train without the book preset."
        )
    if not tonight.panel:
        raise InputError(
            f"No ticker of {name} has the {MIN_HISTORY} days up to {tonight.day} that a forecast needs. "
            "Give a longer history, or choose another --as-of."
        )
    table = make(version, forecaster, tonight.panel, horizon, levels)

    notes = list(tonight.notes)
    if _has_hindsight(version, tonight):
        notes.append(
            f"{version} learned from days up to {version.cutoff}, after the {tonight.day} that it is "
            "forecasting from. Use `vigil backfill` to see what could have been known then."
        )
    for note in notes:
        log.warning(note)
    return table, horizon, levels, notes


def at_levels(table: pa.Table, levels: Sequence[float]) -> np.ndarray:
    """The quantiles (rows, len(levels)) of stored forecasts, each of which holds these rising levels."""
    held, quantiles = (table[name].combine_chunks().flatten().to_numpy() for name in ("levels", "quantiles"))
    return quantiles[np.isin(held, levels)].reshape(len(table), len(levels))


def laid_out(table: pa.Table, levels: Sequence[float] = SHOWN_LEVELS) -> pd.DataFrame:
    rows = table.select(["ticker", "as_of", "target_date", "last_close"]).to_pandas(date_as_object=False)
    return rows.join(pd.DataFrame(at_levels(table, levels), columns=[_column(level) for level in levels]))


def _column(level: float) -> str:
    """0.05 is q05, and 0.975 is q97.5."""
    return f"q{level * 100:07.4f}".rstrip("0").rstrip(".")
