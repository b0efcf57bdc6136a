"""Where a network runs."""

import re
from contextlib import AbstractContextManager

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


def has_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies such numbers itself."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def fast_numbers(device: torch.device, wanted: bool = True) -> AbstractContextManager[object]:
    """Multiply in bfloat16 where the processor does so natively. Elsewhere that would be slower."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))
