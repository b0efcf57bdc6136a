"""A network's weights as plain arrays, which is how the store keeps them."""

from typing import TypeVar

import numpy as np
import torch
from torch import nn

Network = TypeVar("Network", bound=nn.Module)


def to_arrays(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def from_arrays(network: Network, arrays: dict[str, np.ndarray]) -> Network:
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return network.eval()
