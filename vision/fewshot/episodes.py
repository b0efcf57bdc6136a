"""Practice for the attractor: in each episode, a few of the known classes are hidden and learned again."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from vision.fewshot.attractor import Attractor

MOST_WAYS = MOST_SHOTS = 5
QUERIES = 50  # of the old classes, and as many of the new
DECAYS = (-13.0, -11.0, -9.0, -7.0, -5.0, -3.0, -1.0)  # values of γ that are tried


class Episode(NamedTuple):
    support: Tensor
    support_targets: Tensor  # counting the new classes from 0
    old: Tensor  # the weights of the classes that are not hidden
    queries: Tensor
    query_targets: Tensor  # counting the old classes, then the new

    def logits(self, attractor: Attractor) -> Tensor:
        return self.queries @ torch.cat([self.old, attractor(self.support, self.support_targets, self.old)]).T

    def loss(self, attractor: Attractor) -> Tensor:
        return cross_entropy(self.logits(attractor), self.query_targets)


class Episodes:
    """Draws from torch's generator. `x` holds standard features, and `weights` a row for each class."""

    def __init__(self, x: Tensor, targets: Tensor, weights: Tensor) -> None:
        self.x, self.targets, self.weights = x, targets, weights

    def draw(self) -> Episode:
        ways = int(torch.randint(min(MOST_WAYS, len(self.weights) // 2), ())) + 1
        shots = int(torch.randint(MOST_SHOTS, ())) + 1
        order = torch.randperm(len(self.weights))  # the last `ways` are hidden
        ranks, known = order.argsort()[self.targets], len(order) - ways
        members = [_shuffled(ranks == known + way) for way in range(ways)]
        taken = [max(min(shots, len(own) - 1), 1) for own in members]
        support = torch.cat([own[:count] for own, count in zip(members, taken, strict=True)])
        new = torch.cat([own[min(count, len(own) - 1) :] for own, count in zip(members, taken, strict=True)])
        old = _shuffled(ranks < known)
        queries = torch.cat([side[torch.randint(len(side), (QUERIES,))] for side in (old, new)])
        return Episode(
            self.x[support],
            ranks[support] - known,
            self.weights[order[:known]],
            self.x[queries],
            ranks[queries],
        )


def _shuffled(mask: Tensor) -> Tensor:
    places = mask.nonzero()[:, 0]
    return places[torch.randperm(len(places))]


@torch.no_grad()
def choose_decay(attractor: Attractor, episodes: Episodes, count: int) -> None:
    """Set all of γ to the one value that does best."""
    trials = [episodes.draw() for _ in range(count)]

    def loss(gamma: float) -> float:
        attractor.gamma.fill_(gamma)
        return sum(episode.loss(attractor).item() for episode in trials)

    attractor.gamma.fill_(min(DECAYS, key=loss))


def practise(attractor: Attractor, episodes: Episodes, count: int) -> None:
    rates = {"gamma": 0.02, "u0": 0.02, "tau": 0.02}
    groups = [{"params": [own], "lr": rates.get(name, 0.002)} for name, own in attractor.named_parameters()]
    optimizer = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, count)
    for _ in range(count):
        optimizer.zero_grad()
        episodes.draw().loss(attractor).backward()
        optimizer.step()
        schedule.step()
