"""Sequence models in plain PyTorch. Names are imported on first use, so the package loads without torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sequence.cells.amlstm import AMLSTM, AMLSTMCell
    from sequence.cells.rau import RAU, RAUCell
    from sequence.forecasting.config import LSTAGANConfig
    from sequence.forecasting.lstagan import LSTAGAN

__all__ = ["AMLSTM", "LSTAGAN", "RAU", "AMLSTMCell", "LSTAGANConfig", "RAUCell"]

_MODULES = {
    "AMLSTM": "cells.amlstm",
    "AMLSTMCell": "cells.amlstm",
    "LSTAGAN": "forecasting.lstagan",
    "LSTAGANConfig": "forecasting.config",
    "RAU": "cells.rau",
    "RAUCell": "cells.rau",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
