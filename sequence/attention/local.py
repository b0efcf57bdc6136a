"""Attention within a window round a predicted position."""

from typing import Any

import torch
from torch import Tensor, nn

from sequence.attention.core import Attention


class LocalAttention(Attention):
    """Luong, Pham and Manning's local-p (2015), called like `Attention`. Padding must come last.

        p  = (S − 1) σ(vᵀ tanh(W q))                    S keys, counted from 0
        aᵢ = g(e)ᵢ · exp(−(i − p)² / 2(window / 2)²)     g is over the keys with |i − p| ≤ window

    The weights are not scaled back to a sum of 1. Hard attention draws in proportion to them.
    """

    def __init__(self, query_width: int, *arguments: Any, window: int = 5, **options: Any) -> None:
        super().__init__(query_width, *arguments, **options)
        self.window, hidden = window, self.sizes.hidden
        self.centre = nn.Sequential(
            nn.Linear(query_width, hidden, False), nn.Tanh(), nn.Linear(hidden, 1, False)
        )

    @property
    def fusable(self) -> bool:
        return False

    def weigh(self, queries: Tensor, scores: Tensor, mask: Tensor) -> Tensor:
        centre = (mask.sum(-1, keepdim=True) - 1) * self.centre(queries).float().sigmoid()
        away = (torch.arange(scores.shape[-1], device=scores.device) - centre) / self.window
        weights = super().weigh(queries, scores, mask & (away.abs() <= 1)) * (-2 * away.square()).exp()
        return (
            weights / weights.sum(-1, keepdim=True).clamp(min=1e-9)
            if self.distribution == "hard"
            else weights
        )
