"""Split federated learning (Zhong and Sun, eds., Attention Augmented Learning Machines, chapter 4)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from vision.detection.config import Shared

if TYPE_CHECKING:
    from vision.detection.detector import Detector


def shared_names(network: "Detector", share: Shared) -> list[str]:
    """The tensors that are averaged: weights and batch-norm statistics, but no counter and no anchor."""
    parts = {"none": (), "backbone": (f"{network.body}.",), "all": ("",)}
    starts = parts[share] if share in parts else tuple(f"{one}." for one in network.stages[-int(share) :])
    names = [name for name, _ in network.named_parameters()]
    names += [name for name, _ in network.named_buffers() if name.endswith(("running_mean", "running_var"))]
    return [name for name in names if name.startswith(starts)]


def average(uploads: Sequence[Mapping[str, np.ndarray]], counts: Sequence[int]) -> dict[str, np.ndarray]:
    """w = Σ_k (n_k / Σ n) w_k        [4.5, 4.6]"""
    return {
        name: np.average([upload[name] for upload in uploads], 0, counts).astype(first.dtype)
        for name, first in uploads[0].items()
    }
