"""Attention in several subspaces at once."""

from torch import Tensor, nn

from sequence.attention.core import Attended, Attention


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention in each of H heads (Vaswani et al., 2017).

        c = W_o [c₁, …, c_H]        c_h = attention(W_q^h x, W_k^h m, W_v^h m)

    Shapes: x (B, Q, D), memory m (B, T, D), mask (B, T) or (B, Q, T) -> context (B, Q, D) and the
    heads' mean weights (B, Q, T). With no memory it is self-attention.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"Got {width=}, {heads=}. The heads must share the width evenly.")
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.attention = Attention(width // heads, width // heads, "scaled-dot")
        self.output = nn.Linear(width, width)

    def forward(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        need_weights: bool = True,
    ) -> Attended:
        memory = x if memory is None else memory
        return self.read(x, self.key(memory), self.value(memory), mask, need_weights=need_weights)

    def read(
        self, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, *, need_weights: bool
    ) -> Attended:
        """From keys and values that are projected already, as a decoder keeps them."""
        parts = (
            one.unflatten(2, (self.heads, -1)).transpose(1, 2).flatten(0, 1)
            for one in (self.query(x), keys, values)
        )
        mask = None if mask is None else mask.repeat_interleave(self.heads, 0)
        context, weights, _ = self.attention(*parts, mask, need_weights=need_weights)
        joined = context.unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2)
        mean = None if weights is None else weights.unflatten(0, (-1, self.heads)).mean(1)
        return Attended(self.output(joined), mean)
