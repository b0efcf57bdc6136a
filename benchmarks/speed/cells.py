"""Forward and backward through one layer."""

from argparse import Namespace
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.speed.race import device_of, race
from sequence import AMLSTM, RAU

SIZES = [(28, 128, 28, 128), (200, 64, 128, 128), (35, 20, 650, 650)]  # steps, batch, inputs, units
ROUNDS = 60


def both_ways(layer: nn.Module, x: Tensor) -> None:
    torch.autograd.grad(layer(x)[0].square().sum(), list(layer.parameters()))


def main(given: Namespace) -> None:
    device = device_of(given.device)
    gpu = device.type == "cuda"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32  # the same precision for all
    for steps, batch, inputs, units in SIZES if gpu else SIZES[:1]:
        x = torch.randn(steps, batch, inputs, device=device)
        for peer, kind in ((nn.GRU, RAU), (nn.LSTM, AMLSTM)):
            layers = {f"nn.{peer.__name__}": peer(inputs, units)}
            for path in ("auto", "literal", "fused")[: 2 + gpu]:
                layers[f"{kind.__name__}, {path}"] = layer = kind(inputs, units)
                layer.path = path
            works = {name: partial(both_ways, layer.to(device), x) for name, layer in layers.items()}
            title = f"{steps} × {batch} × {units}, {device.type}, {torch.get_num_threads()} threads"
            race(title, works, ROUNDS, device)
