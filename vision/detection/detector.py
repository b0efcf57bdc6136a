"""What the detectors have in common."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

MOST_BOXES = 100  # that a detector gives for an image; COCO's evaluator counts no more
LEAST_SCORE = 0.001
SAME_OBJECT = 0.5  # the IoU above which the weaker of two boxes of a class is suppressed


class Boxes(NamedTuple):
    """The N objects of a batch of images."""

    corners: Tensor  # (N, 4): left, top, right and bottom, in pixels
    labels: Tensor  # (N,), from 0
    images: Tensor  # (N,): the place of each one's image in the batch

    def where(self, chosen: Tensor) -> "Boxes":
        return Boxes(*(column[chosen] for column in self))

    def plus(self, other: "Boxes") -> "Boxes":
        return Boxes(*(torch.cat(pair) for pair in zip(self, other, strict=True)))


class Found(NamedTuple):
    """What a detector finds in one image, surest first."""

    corners: Tensor
    labels: Tensor
    scores: Tensor


class Detector(nn.Module):
    """Reads images with values from 0 to 1, (B, 3, H, W)."""

    stages: Sequence[str]  # the names of the backbone's modules that it can share, from first to last
    body: str  # and of the whole backbone

    def loss(self, images: Tensor, boxes: Boxes) -> Tensor:
        raise NotImplementedError

    def forward(self, images: Tensor) -> list[Found]:
        raise NotImplementedError

    def class_rows(self, label: int) -> dict[str, list[int]]:
        """Where a class has weights of its own: the rows of each such tensor, by name."""
        raise NotImplementedError
