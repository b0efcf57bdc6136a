"""A network's weights as plain arrays, which is how the store keeps them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

Network = TypeVar("Network", bound=nn.Module)


def to_arrays(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def from_arrays(network: Network, arrays: dict[str, np.ndarray]) -> Network:
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return network.eval()


@torch.no_grad()
def inherit(
    network: nn.Module, parent: nn.Module, tables: Mapping[str, tuple[Sequence[Any], Sequence[Any]]]
) -> None:
    """Start from the parent's weights, wherever they fit.

    A tensor whose name starts with a key of `tables` has a row for each thing, such as a word, in that
    key's first list, and the parent's has one for each in the second. Things that are new keep fresh rows.
    """
    theirs = parent.state_dict()
    for name, own in network.state_dict().items():
        things = next((pair for start, pair in tables.items() if name.startswith(start)), None)
        if name in theirs and things and own.shape[1:] == theirs[name].shape[1:]:
            there = {thing: place for place, thing in enumerate(things[1])}
            here = [place for place, thing in enumerate(things[0]) if thing in there]
            own[here] = theirs[name].to(own.device)[[there[things[0][place]] for place in here]]
        elif name in theirs and own.shape == theirs[name].shape:
            own.copy_(theirs[name])
