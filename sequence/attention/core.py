"""The one attention module."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from sequence.attention.distributions import DISTRIBUTIONS, choose
from sequence.attention.scores import SCORES, Product, Sizes
from sequence.config import DistributionName, ScoreName


class Attended(NamedTuple):
    context: Tensor  # (B, Q, Dv)
    weights: Tensor | None  # (B, Q, T)
    chances: Tensor | None = None  # (B, Q, T), that hard weights were drawn with

    @property
    def log_chance(self) -> Tensor:
        """Of the key that hard attention chose, (B, Q), for `reinforce`. 0 for a masked row."""
        if self.chances is None or self.weights is None:
            raise ValueError("Only hard attention chooses a key.")
        chance = (self.chances * self.weights).sum(-1)
        return torch.where(chance > 0, chance, 1).log()


class Attention(nn.Module):
    """A score, a distribution and a weighted sum.

        e = f(q, k)        a = g(e)        c = Σ aᵢ vᵢ

    Shapes: queries (B, Q, Dq), keys (B, T, Dk), values (B, T, Dv), mask (B, T) or (B, Q, T)
    -> context (B, Q, Dv), weights (B, Q, T). The values are the keys unless given.

    `hidden` is the width inside the additive and concat scores, and `positions` the most keys under the
    location score. Hard attention draws a key in training and takes the likeliest in evaluation. Without
    `need_weights`, a product score under a softmax runs as PyTorch's fused kernel.
    """

    def __init__(
        self,
        query_width: int,
        key_width: int,
        score: ScoreName = "additive",
        distribution: DistributionName = "softmax",
        *,
        hidden: int | None = None,
        positions: int = 512,
    ) -> None:
        super().__init__()
        for kind, name, known in (("score", score, SCORES), ("distribution", distribution, DISTRIBUTIONS)):
            if name not in known:
                raise ValueError(f"Got {kind}={name!r}. Choose from: {', '.join(known)}.")
        self.sizes = Sizes(query_width, key_width, hidden or query_width, positions)
        self.score, self.distribution = SCORES[score](self.sizes), distribution

    def forward(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        need_weights: bool = True,
        prepared: Tensor | None = None,
    ) -> Attended:
        """`prepared` is `self.score.prepare(keys)`, for a caller that reads the same keys many times."""
        if (queries.shape[2:], keys.shape[2:]) != ((self.sizes.query,), (self.sizes.key,)):
            raise ValueError(
                f"Expected queries (B, Q, {self.sizes.query}) and keys (B, T, {self.sizes.key}), "
                f"got {tuple(queries.shape)} and {tuple(keys.shape)}."
            )
        values = keys if values is None else values
        prepared = self.score.prepare(keys) if prepared is None else prepared
        mask = keys.new_ones(keys.shape[:2], dtype=torch.bool) if mask is None else mask
        mask = mask[:, None] if mask.dim() == 2 else mask
        if not need_weights and self.fusable:
            assert isinstance(self.score, Product)
            one_head = (one[:, None] for one in (self.score.ask(queries), prepared, values, mask))
            asked, keyed, read, allowed = one_head
            return Attended(scaled_dot_product_attention(asked, keyed, read, allowed, scale=1)[:, 0], None)
        weights = self.weigh(queries, self.score(queries, prepared), mask)
        if self.distribution != "hard":
            return Attended(weights.to(values.dtype) @ values, weights)
        chosen = choose(weights.detach(), self.training)
        return Attended(chosen.to(values.dtype) @ values, chosen, weights)

    @property
    def fusable(self) -> bool:
        return isinstance(self.score, Product) and self.distribution == "softmax"

    def weigh(self, queries: Tensor, scores: Tensor, mask: Tensor) -> Tensor:
        exact = scores.to(torch.promote_types(scores.dtype, torch.float32))
        return DISTRIBUTIONS[self.distribution](exact, mask)
