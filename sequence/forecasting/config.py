"""What can be forecast, and the settings of LSTA-GAN. Imports the standard library only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

LEVELS = tuple(k / 20 for k in range(1, 20))  # the quantile levels that are scored
MIN_LEVEL, MAX_LEVEL = 0.01, 0.99
MAX_HORIZON = 20  # trading days


@dataclass(frozen=True, kw_only=True)
class LSTAGANConfig:
    width: int = 32  # units of the AM-LSTM cell and of the layer after it
    adversarial_weight: float = 0.05  # of the generator's adversarial term, beside the pinball loss
    location_penalty: float = 3.0  # pulls the median toward a constant drift: direction is mostly noise

    def __post_init__(self) -> None:
        if not isinstance(self.width, int) or self.width < 1:
            raise ValueError(f"Got width={self.width}. Choose a whole number of at least 1.")
        for name in ("adversarial_weight", "location_penalty"):
            if not 0 <= getattr(self, name) < math.inf:
                raise ValueError(f"Got {name}={getattr(self, name)}. Choose a finite number of at least 0.")


def check_request(levels: Sequence[float], horizons: Sequence[int]) -> None:
    """Refuse quantile levels or horizons that no forecaster serves."""
    if len(levels) == 0 or len(horizons) == 0:
        raise ValueError("Give at least one quantile level and one horizon.")
    for level in levels:
        if not MIN_LEVEL <= level <= MAX_LEVEL:
            raise ValueError(f"Got the quantile level {level}. Choose from {MIN_LEVEL} to {MAX_LEVEL}.")
    for horizon in horizons:
        check_horizon(horizon)


def check_horizon(horizon: int) -> None:
    if horizon not in range(1, MAX_HORIZON + 1):
        raise ValueError(f"Got the horizon {horizon}. Choose from 1 to {MAX_HORIZON} whole trading days.")
