"""Where a network runs."""

import re

import torch


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is the first GPU if there is one, else the CPU."""
    gpus = 0 if name == "cpu" else torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    asked = re.fullmatch(r"auto|gpu|cuda(?::(\d+))?", name)
    if not asked:
        raise ValueError(f"Unknown device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    index = int(asked[1] or 0)
    if index >= gpus:
        raise ValueError(f"Device {name!r} was asked for, but PyTorch sees {gpus} GPUs. Choose auto or cpu.")
    return torch.device("cuda", index)
