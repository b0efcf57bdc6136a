"""Pictures for a page, each beside a heat map of what spoke for its predicted class."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageOps

from flows.problems.images.fitted import Fitted
from flows.problems.images.pictures import Picture, inline

SIDE = 160


def illustrate(fitted: Fitted, picture: Picture, prediction: str) -> dict[str, Any]:
    image = picture.image(SIDE)
    shown = (
        ImageOps.contain(image, (SIDE, SIDE))
        if min(image.size) * SIDE > max(image.size)
        else image.resize((SIDE, SIDE))
    )
    evidence = fitted.evidence(picture, prediction)
    heat = np.asarray(Image.fromarray(evidence).resize(shown.size, Image.Resampling.BICUBIC)).clip(0)
    colours = Image.fromarray(colormaps["inferno"](heat / max(heat.max(), 1e-9), bytes=True)[:, :, :3])
    return {
        "file": picture.name,
        "prediction": prediction,
        "picture": inline(shown),
        "heat": inline(Image.blend(shown.convert("L").convert("RGB"), colours, 0.55)),
    }
