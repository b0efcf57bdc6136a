"""Whether a difference between forecasts is more than luck."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

LEAST_DAYS = 20
LEAST_WAVES = 3


class MeanTest(NamedTuple):
    mean: float
    low: float  # the ends of a 95% interval
    high: float
    p: float  # two-sided, against a mean of 0


def mean_test(
    values: np.ndarray, days: np.ndarray, horizon: int, least_variance: float = 0
) -> MeanTest | None:
    """Test the mean of a value that each forecast has: on differences in loss, Diebold and Mariano's test.

    Tickers move together, so each day's values are summed into one observation. Forecasts of `horizon`
    days overlap, so the variance is taken from the K slowest cosine waves in those T sums, which are too
    slow to feel the overlap:

        variance of the total = T * mean(c[1..K]²),  c = the orthonormal cosine transform of the sums
        K = min(0.4 T^(2/3), T / (2 horizon)), and at least 3

    and the statistic is Student's t on K degrees of freedom. `least_variance`, of one value, is a floor
    for events too rare to show their spread. None with under 20 days, or under 6 for each of the horizon.
    """
    known, day = np.unique(days, return_inverse=True)
    if len(known) < max(LEAST_DAYS, 2 * horizon * LEAST_WAVES):
        return None
    mean = float(values.mean())
    freedom = max(LEAST_WAVES, int(min(0.4 * len(known) ** (2 / 3), len(known) / (2 * horizon))))
    waves = dct(np.bincount(day, values - mean), norm="ortho")[1 : freedom + 1]
    error = np.sqrt(max(len(known) * np.square(waves).mean(), least_variance * len(values))) / len(values)
    half = float(stdtrit(freedom, 0.975) * error)
    p = float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    return MeanTest(mean, mean - half, mean + half, p)
