"""Whether prices move more, or less, than they did when a version was trained."""

from typing import Any

import numpy as np
import pandas as pd

from flows.problems.base import drift_measure

BEFORE, SINCE = 60, 20  # days: the last that the version knew, and the latest of the new ones
LEAST_RETURNS = 5  # of one ticker, on each side
RATIO = 1.5


def drift(old: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
    """The median ticker's volatility over its earlier one, or the inverse if that is larger.

    A single short series is noisy, so the limit is raised to what chance gives one time in a hundred.
    """
    later = new[new["date"] > old["date"].max()]
    both = _volatility(old, BEFORE).join(_volatility(later, SINCE).add_suffix("_new"), how="inner")
    if both.empty:
        return {}
    ratio = float((both["size_new"] / both["size"]).median())
    noise = np.sqrt((1 / both["days"] + 1 / both["days_new"]).median() / 2 / len(both))
    before, since = (both[name].median() for name in ("size", "size_new"))
    says = f"A typical daily move has gone from {before:.2%} to {since:.2%}."
    return {"volatility": drift_measure(max(ratio, 1 / ratio), max(RATIO, np.exp(2.58 * noise)), says)}


def _volatility(bars: pd.DataFrame, days: int) -> pd.DataFrame:
    """By ticker: the root mean square of its last log returns, and how many those are."""
    last = bars.groupby("ticker").tail(days + 1)
    squares = (np.log(last["adj_close"]).groupby(last["ticker"]).diff() ** 2).groupby(last["ticker"])
    found = pd.DataFrame({"size": np.sqrt(squares.mean()), "days": squares.count()})
    return found[(found["days"] >= LEAST_RETURNS) & (found["size"] > 0)]
