"""LSTA-GAN as a model of prices, wired to the fit loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from flows.problems.prices.forecaster import Forecaster, forebear
from flows.problems.prices.panel import Panel
from flows.problems.task import Task
from flows.training.weights import from_arrays, to_arrays
from sequence.forecasting.lstagan import LSTAGAN, to_tensors
from storage.blobs import Arrays

WINDOWS_AT_ONCE = 4_096  # when scoring
WINDOWS_SEEN = 1_200_000  # in all epochs together, which number from 1 to 10


@dataclass
class LstaGan(Forecaster):
    network: LSTAGAN
    curve: Sequence[dict[str, Any]] = ()

    def __post_init__(self) -> None:
        self.parameters = sum(weights.numel() for weights in self.network.parameters())

    @classmethod
    def fit(cls, task: Task, learn: Panel, check: Panel | None = None, trial: Any = None) -> Self:
        from flows.training.loop import Lesson

        device, tensors = task.torch_device(), to_tensors(learn.windows)
        torch.manual_seed(task.seed)
        network = LSTAGAN(task.settings)
        if earlier := forebear(task, trial):
            network.load_state_dict(earlier.network.state_dict())

        def validate() -> dict[str, float]:
            assert check is not None
            losses = [(network.validation_loss(run).item(), len(run[0])) for run in _runs(check, device)]
            return {"loss": sum(loss * rows for loss, rows in losses) / len(check)}

        lesson = Lesson(
            rows=np.arange(len(learn)),
            collate=lambda rows: [tensor[rows] for tensor in tensors],
            loss=lambda batch: network.losses(batch).descend(),
            validate=validate if check else None,
            epochs=int(np.clip(round(WINDOWS_SEEN / len(learn)), 1, 10)),
            batch_size=int(np.clip(len(learn) // 400, 256, 2048)),
            trial=trial.curve if trial else None,
        )
        return cls(network, task.fit(network, lesson))

    @torch.no_grad()
    def quantiles(self, panel: Panel, levels: Sequence[float], horizons: Sequence[int]) -> np.ndarray:
        runs = _runs(panel, torch.device("cpu"))
        return np.concatenate([self.network.quantiles(*run[:3], levels, horizons).numpy() for run in runs])

    def save(self) -> Arrays:
        return to_arrays(self.network)

    @classmethod
    def load(cls, settings: Any, arrays: Arrays) -> Self:
        return cls(from_arrays(LSTAGAN(settings), arrays))


def _runs(panel: Panel, device: torch.device) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    for run in zip(*(tensor.split(WINDOWS_AT_ONCE) for tensor in to_tensors(panel.windows)), strict=True):
        days, context, sigma, targets = (tensor.to(device) for tensor in run)
        yield days, context, sigma, targets
