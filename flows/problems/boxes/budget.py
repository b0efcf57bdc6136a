"""The size of images and the length of a fit, where the settings leave them open."""

import math
from typing import Any

import numpy as np
import pandas as pd

from flows.problems.images.budget import shape_with
from flows.problems.images.pictures import Shape

LEAST_SIDE, MOST_SIDE = 128, 640
RCNN_CELLS = 112  # along a side of its finest level: the book's model needs small images enlarged
PIXELS = 2e9  # that a default fit of the compact detector learns from on a CPU, over all its epochs
RCNN_SHARE, SLOW_SHARE, GPU_TIMES = 0.32, 0.7, 16
LEAST_EPOCHS, MOST_EPOCHS, MOST_PRETRAINED = 5, 100, 30


def choose_shape(settings: Any, rows: pd.DataFrame) -> Shape:
    """About the training images' own."""
    least = 4 * RCNN_CELLS if getattr(settings, "finest", None) == 4 else LEAST_SIDE
    native = np.sqrt(rows["width"] * rows["height"]).median()
    return shape_with(settings.size or float(np.clip(native, least, MOST_SIDE)), rows)


def choose_epochs(settings: Any, rows: int, shape: Shape, gpu: bool, bfloat16: bool) -> int:
    rcnn = hasattr(settings, "backbone")
    pixels = PIXELS * (RCNN_SHARE if rcnn else 1) * (GPU_TIMES if gpu else 1 if bfloat16 else SLOW_SHARE)
    most = MOST_PRETRAINED if rcnn else MOST_EPOCHS
    return int(np.clip(round(pixels / (rows * math.prod(shape))), LEAST_EPOCHS, most))
