"""From a one-stage detector's numbers to boxes, and from true boxes to its loss."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torchvision.ops import batched_nms, box_convert, clip_boxes_to_image, complete_box_iou_loss

from vision.detection.anchors import mismatch
from vision.detection.detector import LEAST_SCORE, MOST_BOXES, SAME_OBJECT, Boxes, Found

STRIDES = (8, 16, 32)
ANCHORS = 3  # of each cell
REACH = 3  # an anchor answers for a box whose sides are within this factor of its own
BOX_WEIGHT, PRESENCE_WEIGHT = 2, 0.4
CANDIDATES = 1000  # of an image, before suppression


class Grid:
    """The P anchors of an image: by stride, then row, column and shape.

    An anchor at (x, y) with sides (w, h) reads its numbers t as the box with

        centre = (x, y) + stride · (t₀, t₁)        sides = (w, h) · exp(t₂, t₃)
        score of class c = σ(t₄) · softmax(t₅, …)_c
    """

    def __init__(self, anchors: Tensor, height: int, width: int) -> None:
        self.anchors, self.size = anchors, (height, width)
        self.strides = torch.tensor(STRIDES, device=anchors.device).repeat_interleave(ANCHORS)
        levels = []
        for stride, shapes in zip(STRIDES, anchors.split(ANCHORS), strict=True):
            sides = (height // stride, width // stride, ANCHORS)
            y, x, shape = torch.cartesian_prod(*(torch.arange(n, device=anchors.device) for n in sides)).T
            cells = torch.stack([x + 0.5, y + 0.5, torch.ones_like(x)], 1)
            levels.append(torch.cat([stride * cells, shapes[shape]], 1))
        self.priors = torch.cat(levels)  # (P, 5): x, y, stride, w, h
        counts = torch.tensor([0, *map(len, levels[:-1])], device=anchors.device)
        self.firsts = (counts.cumsum(0)[:, None] + torch.arange(ANCHORS, device=anchors.device)).flatten()

    def corners(self, t: Tensor, places: Tensor | slice) -> Tensor:
        prior = self.priors[places]
        centre, sides = (
            prior[:, :2] + prior[:, 2:3] * t[..., :2],
            prior[:, 3:] * t[..., 2:4].clamp(-4, 4).exp(),
        )
        return torch.cat([centre - sides / 2, centre + sides / 2], -1)

    def every(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """Each anchor's box (B, P, 4) and scores (B, P, classes), before suppression."""
        return self.corners(raw, slice(None)), _scores(raw)

    def assign(self, boxes: Boxes) -> tuple[Tensor, Tensor]:
        """Pairs of an object and an anchor that answers for it, as the places of each.

        An object gets the anchors of about its shape, or else the nearest shape, in the four cells nearest
        to its centre. An anchor that two objects want goes to the one that it fits better.
        """
        centres, sides = box_convert(boxes.corners, "xyxy", "cxcywh").split(2, 1)
        misfit = mismatch(sides, self.anchors)
        objects, shapes = torch.where((misfit < REACH) | (misfit == misfit.amin(1, keepdim=True)))
        strides = self.strides[shapes, None, None]
        counts = centres.new_tensor(self.size[::-1]) // strides
        around = centres.new_tensor([[-0.5, -0.5], [0.5, -0.5], [-0.5, 0.5], [0.5, 0.5]])
        x, y = (centres[objects, None] / strides + around).clamp(min=0).minimum(counts - 1).long().unbind(2)
        places = (self.firsts[shapes, None] + ANCHORS * (y * counts[:, :, 0].long() + x)).flatten()
        best_first = misfit[objects, shapes].repeat_interleave(4).argsort(stable=True)
        objects, places = objects.repeat_interleave(4)[best_first], places[best_first]
        wanted, order = (boxes.images[objects] * len(self.priors) + places).sort(stable=True)
        kept = order[wanted.diff(prepend=wanted[:1] - 1) != 0]
        return objects[kept], places[kept]

    def loss(self, raw: Tensor, boxes: Boxes) -> Tensor:
        """Summed over a batch, (B, P, classes + 5), and divided by the number of assigned anchors.

            assigned anchors:   2 · complete-IoU loss + cross-entropy of the class
            all anchors:        0.4 · |q − σ(t₄)|² · BCE(σ(t₄), q)    (quality focal loss; Li et al., 2020)

        q is 1 less an assigned anchor's complete-IoU loss, and otherwise 0. So scores rank boxes by fit.
        """
        objects, places = self.assign(boxes)
        truth = boxes.where(objects)
        t = raw[truth.images, places]
        misses = complete_box_iou_loss(self.corners(t, places), truth.corners)
        quality = torch.zeros_like(raw[:, :, 4])
        quality[truth.images, places] = (1 - misses.detach()).clamp(min=0)
        wrong = binary_cross_entropy_with_logits(raw[:, :, 4], quality, reduction="none")
        presence = (wrong * (raw[:, :, 4].sigmoid() - quality).square()).sum()
        naming = cross_entropy(t[:, 5:], truth.labels, reduction="sum", label_smoothing=0.05)
        return (BOX_WEIGHT * misses.sum() + naming + PRESENCE_WEIGHT * presence) / max(len(places), len(raw))

    def found(self, raw: Tensor) -> list[Found]:
        classes = raw.shape[2] - 5
        chances = _scores(raw).flatten(1)
        results = []
        for t, scores, chosen in zip(raw, *chances.topk(min(CANDIDATES, chances.shape[1])), strict=True):
            chosen = chosen[scores >= LEAST_SCORE]
            scores, places, labels = scores[: len(chosen)], chosen // classes, chosen % classes
            corners = clip_boxes_to_image(self.corners(t[places], places), self.size)
            solid = torch.where((corners[:, 2:] > corners[:, :2]).all(1))[0]
            kept = solid[batched_nms(corners[solid], scores[solid], labels[solid], SAME_OBJECT)[:MOST_BOXES]]
            results.append(Found(corners[kept], labels[kept], scores[kept]))
        return results


def _scores(raw: Tensor) -> Tensor:
    return raw[:, :, 4:5].sigmoid() * raw[:, :, 5:].softmax(2)
