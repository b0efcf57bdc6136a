"""The attractor and its two baselines, ready to add classes to one classifier."""

import copy
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vision.fewshot.attractor import Attractor, class_means
from vision.fewshot.episodes import Episodes, choose_decay, practise


class Learners(nn.Module):
    means: Tensor  # of each known class's features

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(classes, width))
        self.attractor, self.decay = Attractor(width), Attractor(width)

    @classmethod
    def practised(cls, head: nn.Linear, features: Tensor, targets: Tensor, count: int) -> Self:
        """After `count` episodes on some features of every class that `head` knows."""
        own = cls(head.out_features, head.in_features)
        own.means.copy_(class_means(features, targets))
        own.decay.centre.copy_(features.mean(0))
        own.decay.scale.copy_((features - features.mean(0)).norm(dim=1).mean().clamp(min=1e-6))
        episodes = Episodes(own.decay.standard(features), targets, own.decay.weights_of(head))
        choose_decay(own.decay, episodes, 1 + count // 15)
        own.attractor = copy.deepcopy(own.decay)
        practise(own.attractor, episodes, count)
        return own

    def deciders(
        self, head: nn.Linear, features: Tensor, targets: Tensor
    ) -> dict[str, Callable[[Tensor], Tensor]]:
        """For each way of adding the classes, a function from features to classes, the old ones first."""
        head = copy.deepcopy(head).cpu()
        attracted, decayed = (one.extend(head, features, targets) for one in (self.attractor, self.decay))
        means = normalize(torch.cat([self.means, class_means(features, targets)]) - self.decay.centre.float())
        return {
            "attractor": lambda x: attracted(x).argmax(1),
            "class_means": lambda x: ((x - self.decay.centre.float()) @ means.T).argmax(1),
            "weight_decay": lambda x: decayed(x).argmax(1),
        }

    def extend(self, head: nn.Linear, features: Tensor, targets: Tensor) -> nn.Linear:
        """The attractor's head. The new classes count as known from then on."""
        self.means = torch.cat([self.means, class_means(features, targets)])
        return self.attractor.extend(copy.deepcopy(head).cpu(), features, targets).to(head.weight.device)
