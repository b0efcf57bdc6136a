"""How a network is fitted."""

from dataclasses import dataclass
from typing import Literal

# The last three add the decay to the gradient. plain-sgd has no momentum.
Optimizer = Literal["auto", "adamw", "muon", "adam", "sgd", "plain-sgd"]
Numbers = Literal["auto", "float32"]  # auto trains in bfloat16 where the processor has it


class OutOfTime(Exception):
    """A refit met its deadline."""


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    epochs: int | None = None  # by default, chosen from the number of training rows
    batch_size: int | None = None  # by default, the model's own choice
    learning_rate: float = 0.003  # the peak, under a one-cycle schedule
    weight_decay: float = 0.01  # per unit of the learning rate
    optimizer: Optimizer = "adamw"
    schedule: Literal["one-cycle", "constant", "plateau"] = "one-cycle"
    patience: int = 6  # epochs without a better validation loss before stopping
    numbers: Numbers = "auto"

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "patience"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise ValueError(f"Got {name}={value}. Choose 1 or more.")
        if not (0 < self.learning_rate <= 1 and 0 <= self.weight_decay <= 1):
            raise ValueError(
                f"Got learning_rate={self.learning_rate}, weight_decay={self.weight_decay}. "
                "Choose a rate above 0 and a decay of 0 or more, neither above 1."
            )
