"""Changes to a batch of images with values from 0 to 1, (B, 3, H, W), that carry their boxes along."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample
from torchvision.ops import box_area, clip_boxes_to_image

from vision.detection.config import BoxAugmentation
from vision.detection.detector import Boxes

GREY = 0.5  # shows where an image has moved away, and through one that is transparent
LEAST_VISIBLE = 0.25  # the share of a box that must stay in the image
MOST_COVERED = 0.2  # the share of an object that a pasted one may hide


def augment(images: Tensor, boxes: Boxes, strength: BoxAugmentation) -> tuple[Tensor, Boxes]:
    """Each image gets draws of its own, from torch's generator."""
    images, boxes = warp(recolour(images, strength), boxes, _motions(images, strength))
    images, boxes = copy_paste(images, boxes, strength.copy_paste)
    return mixup(images, boxes, strength.mixup)


def recolour(images: Tensor, strength: BoxAugmentation) -> Tensor:
    """Hue, saturation, value and transparency, as one affine map of each image's colours.

    Hue turns them about the grey axis, and saturation scales their distance from it.
    """
    hue, saturation, value, fade = _draws(4, images)[:, :, None, None]
    same = torch.eye(3).to(images)
    grey, turn = torch.full_like(same, 1 / 3), (same.roll(1, 0) - same.roll(1, 1)) / math.sqrt(3)
    angle, fade = hue * strength.hue * math.tau, fade.abs() * strength.transparency
    colour = (saturation * strength.saturation).exp() * (angle.cos() * (same - grey) + angle.sin() * turn)
    mixing = (1 - fade) * (value * strength.value).exp() * (grey + colour)
    return torch.baddbmm(fade * GREY, mixing, images.flatten(2)).clamp_(0, 1).view(images.shape)


def warp(images: Tensor, boxes: Boxes, motions: Tensor) -> tuple[Tensor, Boxes]:
    """Move each image by its affine map, (B, 2, 3), of pixels measured from the image's centre.

    A box becomes the bounds of its moved corners, cut to the image. One that has mostly left is dropped.
    """
    height, width = images.shape[2:]
    half = images.new_tensor([width, height]) / 2
    linear, offset = motions[:, :, :2], motions[:, :, 2:]
    back = linear.inverse()
    sampling = torch.cat([back * half, -back @ offset], 2) / half[:, None]  # the grid runs from -1 to 1
    grid = affine_grid(sampling, list(images.shape), align_corners=False)
    moved = grid_sample(images - GREY, grid, align_corners=False) + GREY

    points = boxes.corners[:, [[0, 2, 0, 2], [1, 1, 3, 3]]] - half[:, None]  # (N, 2, 4)
    points = linear[boxes.images] @ points + offset[boxes.images] + half[:, None]
    whole = torch.cat([points.amin(2), points.amax(2)], 1)
    cut = clip_boxes_to_image(whole, (height, width))
    return moved, boxes._replace(corners=cut).where(box_area(cut) > LEAST_VISIBLE * box_area(whole))


def copy_paste(images: Tensor, boxes: Boxes, chance: float) -> tuple[Tensor, Boxes]:
    """Copy objects into the next image, each to a random place, unless it would hide an object there."""
    if not chance:
        return images, boxes
    pasted, size = images.clone(), images.new_tensor(images.shape[:1:-1])
    for corners, label, source in zip(*boxes.where(torch.rand(len(boxes.labels)) < chance), strict=True):
        target, start = (source + 1) % len(images), corners[:2].floor()
        sides = corners[2:].ceil() - start
        place = (torch.rand(2).to(size) * (size - sides + 1)).floor()
        others = boxes.corners[boxes.images == target]
        hidden = (others[:, 2:].minimum(place + sides) - others[:, :2].maximum(place)).clamp(min=0).prod(1)
        if not (hidden > MOST_COVERED * box_area(others)).any():
            (left, top), (x, y), (across, down) = (pair.long().tolist() for pair in (start, place, sides))
            patch = images[source, :, top : top + down, left : left + across]
            pasted[target, :, y : y + down, x : x + across] = patch
            boxes = boxes.plus(Boxes((corners + (place - start).repeat(2))[None], label[None], target[None]))
    return pasted, boxes


def mixup(images: Tensor, boxes: Boxes, chance: float) -> tuple[Tensor, Boxes]:
    """Blend images about evenly with the one before. They keep the boxes of both."""
    if not chance or len(images) < 2:
        return images, boxes
    chosen, share = _draws(2, images)
    mixed = chosen < 2 * chance - 1
    lent = boxes._replace(images=(boxes.images + 1) % len(images))
    blended = images.lerp(images.roll(1, 0), (mixed * (0.5 + 0.1 * share)).view(-1, 1, 1, 1))
    return blended, boxes.plus(lent.where(mixed[lent.images]))


def _motions(images: Tensor, strength: BoxAugmentation) -> Tensor:
    """Flip, shear, rotate, zoom and shift, in that order."""
    across, down, lean, tilt, turn, zoom, right, below = _draws(8, images)
    one, height, width = torch.ones_like(turn), *images.shape[2:]
    mirrors = torch.stack([across < 2 * strength.flip - 1, down < 2 * strength.flip_vertical - 1], 1)
    lean, tilt = ((draw * math.radians(strength.shear)).tan() for draw in (lean, tilt))
    angle = turn * math.radians(strength.rotation)
    shear = torch.stack([one, lean, tilt, one + lean * tilt], 1).view(-1, 2, 2)
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    linear = (zoom * strength.zoom).exp().view(-1, 1, 1) * rotation @ shear * (1 - 2 * mirrors[:, None].int())
    return torch.cat(
        [linear, strength.shift * torch.stack([right * width, below * height], 1)[:, :, None]], 2
    )


def _draws(count: int, images: Tensor) -> Tensor:
    """Uniform from -1 to 1: (count, B)."""
    return (2 * torch.rand(count, len(images)) - 1).to(images)
