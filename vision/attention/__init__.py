"""Attention over a feature map. Each block maps (B, C, H, W) to the same shape.

Each starts near the identity, so that it can be put into a pretrained network.
"""

from torch import nn

from vision.attention.cbam import CBAM
from vision.attention.coordinate import CoordinateAttention
from vision.attention.criss_cross import CrissCross
from vision.attention.maf import MAF
from vision.attention.non_local import NonLocal
from vision.attention.squeeze import SqueezeExcitation

BLOCKS: dict[str, type[nn.Module]] = {
    "none": nn.Identity,
    "se": SqueezeExcitation,
    "cbam": CBAM,
    "coordinate": CoordinateAttention,
    "maf": MAF,
    "non-local": NonLocal,
    "criss-cross": CrissCross,
}
