"""The discriminator's layers and the two players' losses, which every LSTA-GAN shares."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F


class Losses(NamedTuple):
    generator: Tensor
    discriminator: Tensor
    error: Tensor  # the part of the generator's loss that validation measures too

    def descend(self) -> Tensor:
        """The gradient of both players' losses with the value of `error`, to plot beside validation."""
        total = self.generator + self.discriminator
        return self.error.detach() + (total - total.detach())


def discriminator_layers(inputs: int) -> nn.Sequential:
    """Three LeakyReLU layers of 72, 100 and 10 units, then one logit: (B, inputs) -> (B, 1).

    Source: Zhong and Sun, eds., Attention Augmented Learning Machines, 2023, section 8.3.2.

    Departure: the sigmoid is left to the loss.
    """
    return nn.Sequential(
        nn.Linear(inputs, 72),
        nn.LeakyReLU(),
        nn.Linear(72, 100),
        nn.LeakyReLU(),
        nn.Linear(100, 10),
        nn.LeakyReLU(),
        nn.Linear(10, 1),
    )


def contest(discriminator: nn.Module, days: Tensor, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's cross-entropies (B,), given a discriminator from (days, next day) to a logit.

        fooled = -log D(fake)                       whose gradient reaches `fake` alone
        judged = -log D(real) - log(1 - D(fake))    whose gradient reaches the discriminator alone

    So one optimiser can descend the sum of both players' losses.
    """
    frozen = {name: value.detach() for name, value in discriminator.named_parameters()}
    fooled = F.softplus(-functional_call(discriminator, frozen, (days, fake)))
    return fooled, F.softplus(-discriminator(days, real)) + F.softplus(discriminator(days, fake.detach()))
