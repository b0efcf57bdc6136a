"""Rivals timed turn about, so that whatever else the machine does falls on all alike."""

import time
from collections.abc import Callable, Mapping
from itertools import accumulate
from statistics import median

import numpy as np
import torch

from benchmarks.command import header, row

Work = Callable[[], object]


def device_of(name: str | None) -> torch.device:
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def race(
    title: str,
    works: Mapping[str, Work],
    rounds: int,
    device: torch.device | None = None,
    samples: Mapping[str, Work] | None = None,
) -> None:
    """The first is the peer. `samples` are short forms of the works, to warm up with and to weigh.

    With no `device`, the works use no tensors, and their memory is not weighed.
    """
    for work in (samples or works).values():
        work()
    times = np.array([[_seconds(work, device) for work in works.values()] for _ in range(rounds)])
    header(title, "Median, ms", "Ratio to the first", "Its quartiles", "Peak MB")
    for (name, work), own in zip((samples or works).items(), times.T, strict=True):
        low, middle, high = np.quantile(own / times[:, 0], [0.25, 0.5, 0.75])
        peak = f"{_peak(work, device) / 1e6:.0f}" if device else ""
        row([name, f"{1000 * median(own):,.1f}", f"{middle:.2f}", f"{low:.2f} to {high:.2f}", peak])


def _seconds(work: Work, device: torch.device | None) -> float:
    begun = time.perf_counter()
    work()
    if device and device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - begun


def _peak(work: Work, device: torch.device) -> int:
    """The most bytes that PyTorch held at once, beyond what it held before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    changes = [one for one in profile.kineto_results.events() if one.name() == "[memory]"]
    return max(accumulate(one.nbytes() for one in sorted(changes, key=lambda one: one.start_ns())))
