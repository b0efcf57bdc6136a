"""Documents as graphs of words, and the attention-gated network that classifies them.

Names load on first use, so that building graphs does not import torch and training does not import NLTK.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AGGNN": "aggnn",
    "AGGNNConfig": "config",
    "Adjacency": "adjacency",
    "AttentionGatedConv": "conv",
    "TextPool": "pool",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
