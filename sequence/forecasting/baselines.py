"""The forecasts to beat: naive, GARCH and linear.

Each gives quantiles of log returns, (N, len(horizons), len(levels)) float32, that never fall as the
level rises. Origins are rows of `adj_close`, as in `Windows.origin`, and no forecast reads a later row.
"""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.signal import lfilter
from scipy.special import stdtrit

from sequence.forecasting.config import check_request
from sequence.forecasting.windows import DECAY, MIN_HISTORY, MIN_SIGMA, Windows, log_prices

NAIVE_DAYS = 250

GARCH_MIN_RETURNS = 250
GARCH_FALLBACK = (0.0, (1 - DECAY) * MIN_SIGMA**2, 1 - DECAY, DECAY, 5.0)
GARCH_PATHS = 20_000

LINEAR_MAX_ROWS = 500_000
LINEAR_MIN_TARGETS = 100
LINEAR_RIDGE = 100.0  # in rows: it steadies one short series and vanishes in a panel
LINEAR_ROUNDS = 10
LINEAR_GRID = np.arange(1, 100) / 100


def naive_quantiles(
    adj_close: ArrayLike, origins: ArrayLike, levels: Sequence[float], horizons: Sequence[int]
) -> np.ndarray:
    """No change, with the spread of the last 250 daily returns, or of all there are if fewer.

    The quantiles of those returns are shifted to a median of exactly 0 and, for h days, multiplied
    by sqrt(h).
    """
    check_request(levels, horizons)
    returns, rows = _returns(adj_close, origins)
    padded = np.concatenate([np.full(NAIVE_DAYS, np.nan), returns])
    recent = np.sort(sliding_window_view(padded, NAIVE_DAYS)[rows])  # NaN sorts last
    rank = (np.minimum(rows, NAIVE_DAYS)[:, None] - 1) * np.array([0.5, *levels])
    whole = rank.astype(int)
    low, high = (np.take_along_axis(recent, index, 1) for index in (whole, whole + 1))
    daily = low + (rank - whole) * (high - low)
    return ((daily[:, 1:] - daily[:, :1])[:, None] * np.sqrt(horizons)[:, None]).astype(np.float32)


def fit_garch(adj_close: ArrayLike, n: int | None = None) -> np.ndarray:
    """(mu, omega, alpha, beta, nu) of a GARCH(1,1) with Student t errors, in units of log return.

    It is fitted on the first `n` returns (rows 0 to n), or on all. With under 250 returns, with prices
    that stand still on most days, or if the optimiser fails, the result is `GARCH_FALLBACK`: no drift,
    the exponentially weighted variance at decay 0.94, and 5 degrees of freedom.
    """
    if n is not None and n < 0:
        raise ValueError(f"Got {n=}. Give the number of returns to fit on, 0 or more.")
    returns = np.diff(log_prices(adj_close))[:n]
    if len(returns) < GARCH_MIN_RETURNS or np.mean(returns == 0) > 0.5 or returns.std() < MIN_SIGMA:
        return np.array(GARCH_FALLBACK)
    scale = returns.std()
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        from arch import arch_model  # slow to import, and it edits the warning filters

        warnings.simplefilter("ignore")
        model = arch_model(returns / scale, dist="t", rescale=False)
        try:
            result = model.fit(disp="off", show_warning=False)
        except (ValueError, np.linalg.LinAlgError):
            return np.array(GARCH_FALLBACK)
    parameters = np.asarray(result.params) * [scale, scale**2, 1, 1, 1]
    if result.convergence_flag or not np.isfinite(parameters).all() or abs(parameters[0]) > scale:
        return np.array(GARCH_FALLBACK)
    return parameters


def garch_quantiles(
    parameters: ArrayLike,
    adj_close: ArrayLike,
    origins: ArrayLike,
    levels: Sequence[float],
    horizons: Sequence[int],
) -> np.ndarray:
    """Filter the variance forward with fixed parameters from `fit_garch`.

        v[t + 1] = omega + alpha (r[t] - mu)² + beta v[t]

    It starts from the returns that every origin knows. The h-day return has mean h mu and the sum of
    the h expected daily variances. Its shape is the Student t for one day; for more, which have no
    closed form, it is that of paths simulated from a fixed seed.
    """
    check_request(levels, horizons)
    returns, rows = _returns(adj_close, origins)
    if not len(rows):
        return np.empty((0, len(horizons), len(levels)), np.float32)
    mu, omega, alpha, beta, nu = np.asarray(parameters, dtype=np.float64)
    shocks = (returns - mu) ** 2
    start = shocks[: MIN_HISTORY - 1].mean()
    daily = [lfilter([1.0], [1.0, -beta], omega + alpha * shocks, zi=[beta * start])[0][rows - 1]]
    h = np.array(horizons, dtype=int)
    for _ in range(h.max() - 1):
        daily.append(omega + (alpha + beta) * daily[-1])
    deviation = np.sqrt(np.cumsum(daily, 0)[h - 1].T)
    shape = _garch_shape(alpha, beta, nu, levels, h)
    return (mu * h[:, None] + deviation[..., None] * shape).astype(np.float32)


def fit_linear(windows: Windows) -> dict[str, np.ndarray]:
    """A quantile model whose log scale is linear in the features x that LSTA-GAN sees.

        quantile(level, h) = sigma * sqrt(h) * exp(x · weights[:, h]) * curve[h, level]

    The weights are a ridge gamma regression of the targets' size, by Fisher scoring, and the curve holds
    the percentiles of what remains. One scale for all levels is what keeps them from crossing.
    Unknown targets are ignored; a horizon with under 100 known gets a Student t at sigma * sqrt(h).
    Beyond 500,000 windows an evenly spaced sample is used.
    """
    if not len(windows):
        raise ValueError("Give at least one window to fit the linear model on.")
    windows = windows.take(slice(None, None, -(-len(windows) // LINEAR_MAX_ROWS)))
    x = _features(windows)
    centre = x.mean(0, dtype=np.float64).astype(np.float32)
    centre[0] = 0
    x -= centre
    days = np.arange(1, windows.targets.shape[1] + 1, dtype=np.float32)
    z = windows.targets / (windows.sigma[:, None] * np.sqrt(days))
    known = ~np.isnan(z)
    known &= known.sum(0) >= LINEAR_MIN_TARGETS
    size = np.abs(np.nan_to_num(z))

    ridge = LINEAR_RIDGE * np.eye(x.shape[1])
    inverse = np.linalg.inv(x.T @ x + ridge)
    weights = np.zeros((x.shape[1], len(days)), np.float32)
    for _ in range(LINEAR_ROUNDS):
        surprise = (np.minimum(size / _scale(x, weights), 10) - 1) * known  # one jump must not set the fit
        weights += (inverse @ (x.T @ surprise - ridge @ weights)).astype(np.float32)

    rest = z / _scale(x, weights)
    curve = [
        np.quantile(column[mask], LINEAR_GRID) if mask.any() else _student(GARCH_FALLBACK[-1], LINEAR_GRID)
        for column, mask in zip(rest.T, known.T, strict=True)
    ]
    return {"centre": centre, "weights": weights, "curve": np.array(curve)}


def linear_quantiles(
    model: Mapping[str, np.ndarray], windows: Windows, levels: Sequence[float], horizons: Sequence[int]
) -> np.ndarray:
    """The forecasts of a model from `fit_linear` at the origins of `windows`."""
    check_request(levels, horizons)
    h = np.array(horizons, dtype=int)
    if h.max() > len(model["curve"]):
        raise ValueError(f"Got the horizon {h.max()}, but the model was fitted up to {len(model['curve'])}.")
    scale = _scale(_features(windows) - model["centre"], model["weights"][:, h - 1])
    curve = np.array([day**0.5 * np.interp(levels, LINEAR_GRID, model["curve"][day - 1]) for day in h])
    return (windows.sigma[:, None] * scale)[..., None] * curve.astype(np.float32)


def _returns(adj_close: ArrayLike, origins: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The daily log returns, of which origin t knows the first t, and the checked origins."""
    prices, rows = log_prices(adj_close), np.asarray(origins, dtype=np.int64)
    outside = rows[(rows < MIN_HISTORY - 1) | (rows >= len(prices))]
    if len(outside):
        raise ValueError(
            f"Got the origin {outside[0]} among {len(prices)} prices. "
            f"An origin is a row of them, number {MIN_HISTORY - 1} or later."
        )
    return np.diff(prices), rows


def _student(nu: float, levels: ArrayLike) -> np.ndarray:
    return stdtrit(nu, levels) * np.sqrt(1 - 2 / nu)


def _garch_shape(alpha: float, beta: float, nu: float, levels: Sequence[float], h: np.ndarray) -> np.ndarray:
    """Quantiles (H, L) of the h-day return over its deviation, starting from the long-run variance."""
    shapes = {1: _student(nu, levels)}
    random = np.random.default_rng(0)
    variance, total = np.ones(GARCH_PATHS), np.zeros(GARCH_PATHS)
    for day in range(1, h.max() + 1):
        shock = random.standard_t(nu, GARCH_PATHS) * np.sqrt(variance * (1 - 2 / nu))
        variance = max(1 - alpha - beta, 0) + alpha * shock**2 + beta * variance
        total += shock
        if day > 1 and day in h:
            shapes[day] = np.quantile([total, -total], levels) / np.sqrt(day)
    return np.array([shapes[day] for day in h])


def _features(windows: Windows) -> np.ndarray:
    return np.hstack([np.ones((len(windows), 1), np.float32), *windows.days.swapaxes(0, 1), windows.context])


def _scale(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.exp((x @ weights).clip(-3, 3))
