"""The content of a forecast report."""

from typing import Any

import pandas as pd

from flows.problems.prices.forecast import Tonight, laid_out, make
from flows.problems.prices.forecaster import load
from flows.problems.prices.record import record
from storage.records import ModelVersion
from storage.store import Store

FANS = 4  # tickers that are drawn
HISTORY = 3  # days drawn before a fan, for each day of it
LEAST_HISTORY = 10


def report(store: Store, version: ModelVersion) -> dict[str, Any]:
    tonight, horizon = Tonight.of(store, version, None), version.settings["horizon"]
    forecaster, bars = load(version, store.blobs.by_role(version.blobs)), tonight.panel.bars
    ahead = laid_out(make(version, forecaster, tonight.panel, forecaster.longest, ()))

    latest = bars.iloc[tonight.panel.row]
    traded = latest.assign(traded=latest["close"] * latest["volume"].fillna(0))
    busiest, drawn = (
        traded.nlargest(FANS, "traded")["ticker"],
        max(LEAST_HISTORY, HISTORY * forecaster.longest),
    )
    fans = [
        {
            "ticker": ticker,
            "history": _json(bars.loc[bars["ticker"] == ticker, ["date", "close"]].tail(drawn)),
            "ahead": _json(ahead[ahead["ticker"] == ticker]),
        }
        for ticker in busiest
    ]
    return {
        **version.details,
        "answer": _answer(version.details["analysis"]),
        "horizon": horizon,
        "as_of": str(tonight.day),
        "tickers": bars["ticker"].nunique(),
        "forecast": _json(ahead.groupby("ticker").nth(horizon - 1)),
        "forecast_notes": tonight.notes,
        "fans": fans,
        "record": record(store, version.name, bars, horizon),
    }


def _answer(analysis: dict[str, Any] | None) -> str:
    """Whether the model is better than doing nothing."""
    if analysis is None:
        return "Unknown: no day was left to score it on."
    test = analysis["against"]["naive"]
    if test["gain"] is None:
        return "No. The prices never moved, so the naive forecast was exact."
    loss = f"loss is {abs(test['gain']):.2%} {'under' if test['gain'] > 0 else 'over'} the naive forecast's"
    if test["p"] is None:
        return f"Too early to say. Its {loss}, on only {analysis['days']} days."
    if test["p"] >= 0.05:
        return f"Not clearly. Its {loss}, which could be luck."
    return f"{'Yes' if test['gain'] > 0 else 'No'}. Its {loss}, which is unlikely to be luck."


def _json(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return rows.astype(dict.fromkeys(rows.select_dtypes("datetime"), "str")).to_dict("records")
