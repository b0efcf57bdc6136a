"""The models for prices, and their settings."""

from dataclasses import dataclass

from flows.problems.settings import Model
from flows.training.config import FitConfig
from sequence.forecasting.config import LSTAGANConfig, check_horizon


@dataclass(frozen=True, kw_only=True)
class PriceSettings:
    horizon: int = 1  # trading days ahead that are scored, and forecast each night
    calendar: str = "auto"  # an exchange_calendars name such as XLON; auto goes by the ticker's ending

    def __post_init__(self) -> None:
        check_horizon(self.horizon)


@dataclass(frozen=True, kw_only=True)
class LstaGanSettings(LSTAGANConfig, FitConfig, PriceSettings):
    learning_rate: float = 0.01
    weight_decay: float = 0.3

    def __post_init__(self) -> None:
        for part in (LSTAGANConfig, FitConfig, PriceSettings):
            part.__post_init__(self)


MODELS = [
    Model(
        name="lsta-gan",
        summary="An attention LSTM, trained against a discriminator, that gives quantiles of the return.",
        code="flows.problems.prices.lstagan:LstaGan",
        settings=LstaGanSettings,
    ),
    Model(
        name="garch",
        summary="GARCH(1,1) with Student t errors, for each ticker.",
        code="flows.problems.prices.baselines:Garch",
        settings=PriceSettings,
    ),
]
