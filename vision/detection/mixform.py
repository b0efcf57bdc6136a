"""mixForm (Zhong and Sun, eds., Attention Augmented Learning Machines, chapter 4, Algorithm 1).

It makes training images by blending labelled defects into clean backgrounds. Images are arrays of
bytes, (H, W, 3), and boxes are left, top, right and bottom in pixels. Nothing here imports torch.
"""

from collections.abc import Sequence

import cv2
import numpy as np

MARGIN = 6  # pixels that are cloned around a defect: OpenCV ignores the outer 4, and its edge must count
RESIZE, RESHAPE = 0.35, 0.25  # a defect's size and proportions vary by up to e to these, either way
TRIES, SHRINK = 20, 0.97  # the printed loop never ends where nothing fits; each failure shrinks the defect
LEAST_SIDE = 3


def free_region(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """The rectangle that touches no box, (N, 4), and has the longest short side. It may be empty."""
    xs, ys = (np.unique([0, side, *boxes[:, at::2].ravel()]) for at, side in enumerate((width, height)))
    left, top, right, bottom = (edge[:, None] for edge in boxes.T)
    covered = ((top < ys[1:]) & (bottom > ys[:-1])).T @ ((left < xs[1:]) & (right > xs[:-1]))  # cells
    best, region = (0.0, 0.0), np.zeros(4)
    for first in range(len(covered)):
        for last, blocked in enumerate(np.logical_or.accumulate(covered[first:]), first + 1):
            ends = np.flatnonzero(np.diff(np.r_[True, blocked, True])).reshape(-1, 2)  # of each free run
            if not len(ends):
                break
            x0, x1 = xs[ends[np.diff(xs[ends]).argmax()]]
            if (sides := tuple(sorted((x1 - x0, ys[last] - ys[first])))) > best:
                best, region = sides, np.array([x0, ys[first], x1, ys[last]])
    return region


def background(image: np.ndarray, region: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An image of the same size, made of a region and its mirror images, which keeps its grain."""
    (left, top), (right, bottom) = np.ceil(region[:2]).astype(int), region[2:].astype(int)
    tile = image[top:bottom, left:right]
    lacking = np.subtract(image.shape[:2], tile.shape[:2])
    before = random.integers(lacking + 1)
    return np.pad(tile, [*zip(before, lacking - before, strict=True), (0, 0)], "symmetric")


def mix_form(
    clean: np.ndarray,
    defects: Sequence[tuple[np.ndarray, np.ndarray]],
    overlap: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Blend defects, each an image and a box in it, into a clean image by Poisson cloning.

    Each gets a random size, shape, mirroring and place. A place is rejected if it shares more than
    `overlap` of the smaller box with an earlier one. Returns the image, and the boxes of those that fitted.
    """
    size = np.array(clean.shape[1::-1])
    placed: dict[int, np.ndarray] = {}
    canvas = np.pad(clean, ((MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), "symmetric")
    for at, (source, box) in enumerate(defects):
        own = box[2:] - box[:2]
        wanted = own * np.exp(RESIZE * random.uniform(-1, 1) + RESHAPE * random.uniform(-1, 1) * np.r_[1, -1])
        for tried in range(TRIES):
            sides = np.clip(wanted.clip(max=size) * SHRINK**tried, LEAST_SIDE, size).astype(int)
            corner = random.integers(size - sides + 1)
            place = np.r_[corner, corner + sides]
            if all(_shared(place, other) <= overlap for other in placed.values()):
                patch = _cut_out(source, box, sides)[:: random.choice([1, -1]), :: random.choice([1, -1])]
                mask, centre = np.full(patch.shape[:2], 255, np.uint8), corner + MARGIN + sides // 2
                canvas = cv2.seamlessClone(patch.copy(), canvas, mask, centre.tolist(), cv2.NORMAL_CLONE)
                placed[at] = place
                break
    return canvas[MARGIN:-MARGIN, MARGIN:-MARGIN], placed


def _cut_out(image: np.ndarray, box: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The box, resized to `sides`, with a margin of what surrounds it."""
    scale = sides / (box[2:] - box[:2])
    motion = np.c_[
        np.diag(scale), MARGIN - (box[:2] - 0.5) * scale - 0.5
    ]  # OpenCV counts from pixels' centres
    return cv2.warpAffine(image, motion, (sides + 2 * MARGIN).tolist(), borderMode=cv2.BORDER_REFLECT)


def _shared(first: np.ndarray, second: np.ndarray) -> float:
    common = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
    return common / min(np.prod(box[2:] - box[:2]) for box in (first, second))
