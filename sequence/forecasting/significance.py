"""Whether a difference between forecasts is more than luck."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

LEAST_DAYS = 20


class MeanTest(NamedTuple):
    mean: float
    low: float  # the ends of a 95% interval
    high: float
    p: float  # two-sided, against a mean of 0


def mean_test(
    values: np.ndarray, days: np.ndarray, horizon: int, least_variance: float = 0
) -> MeanTest | None:
    """Test the mean of a value that each forecast has. On differences in loss this is Diebold and Mariano's test.

    Tickers move together, so each day's values are summed into one observation. Forecasts of `horizon`
    days overlap, so the variance is Newey and West's, with 2 (horizon − 1) lags beyond the usual
    4 (T / 100)^(2/9). `least_variance`, of one value, is a floor for events too rare to show their spread.
    None if there are too few days.
    """
    totals = (
        np.bincount(np.unique(days, return_inverse=True)[1], values - values.mean())
        if len(values)
        else values
    )
    lags = 2 * (horizon - 1) + int(4 * (len(totals) / 100) ** (2 / 9))
    if len(totals) < max(LEAST_DAYS, 2 * lags):
        return None
    echoes = sum((1 - lag / (lags + 1)) * totals[lag:] @ totals[:-lag] for lag in range(1, lags + 1))
    error = np.sqrt(max(totals @ totals + 2 * echoes, least_variance * len(values))) / len(values)
    mean, freedom = float(values.mean()), 1.5 * len(totals) / (lags + 1)
    half = float(stdtrit(freedom, 0.975) * error)
    p = float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    return MeanTest(mean, mean - half, mean + half, p)
