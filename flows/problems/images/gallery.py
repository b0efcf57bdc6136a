"""Pictures for a page, each beside a heat map of what spoke for its predicted class."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageOps

from flows.problems.images.fitted import Fitted
from flows.problems.images.pictures import Picture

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
        "picture": _inline(shown),
        "heat": _inline(Image.blend(shown.convert("L").convert("RGB"), colours, 0.55)),
    }


def _inline(image: Image.Image) -> str:
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
