"""Two sequences that attend to each other (Lu et al., 2016).

Shapes: x (B, T, D), y (B, S, D) and their masks -> for each, a context (B, 1, D) and its weights.
"""

from torch import Tensor, nn

from sequence.attention.core import Attended, Attention
from sequence.attention.distributions import DISTRIBUTIONS
from sequence.config import ScoreName, Smooth


def masked_mean(h: Tensor, mask: Tensor) -> Tensor:
    """(B, T, D), (B, T) -> (B, 1, D), with zeros for a masked row."""
    share = mask / mask.sum(1, keepdim=True).clamp(min=1)
    return share[:, None].to(h.dtype) @ h


class ParallelCoAttention(nn.Module):
    """Both at once, through the affinity of every pair.

        C   = tanh(x W yᵀ / √D)
        a_x = g(v_xᵀ tanh(W_x x + C W_y y))        a_y = g(v_yᵀ tanh(W_y y + Cᵀ W_x x))

    Departure: the √D keeps the tanh from saturating at the start.
    """

    def __init__(self, width: int, distribution: Smooth = "softmax") -> None:
        super().__init__()
        self.affinity, self.w_x, self.w_y = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.v_x, self.v_y = (nn.Linear(width, 1, bias=False) for _ in range(2))
        self.distribution = distribution

    def forward(self, x: Tensor, y: Tensor, x_mask: Tensor, y_mask: Tensor) -> tuple[Attended, Attended]:
        c = (x @ self.affinity(y).mT * x.shape[2] ** -0.5).tanh() * (x_mask[:, :, None] & y_mask[:, None])
        own_x, own_y, g = self.w_x(x), self.w_y(y), DISTRIBUTIONS[self.distribution]
        a_x = g(self.v_x((own_x + c @ own_y).tanh()).mT, x_mask[:, None])
        a_y = g(self.v_y((own_y + c.mT @ own_x).tanh()).mT, y_mask[:, None])
        return Attended(a_x @ x, a_x), Attended(a_y @ y, a_y)


class AlternatingCoAttention(nn.Module):
    """In turn: the mean of y asks x, what that finds asks y, and what that finds asks x again."""

    def __init__(
        self,
        width: int,
        score: ScoreName = "additive",
        distribution: Smooth = "softmax",
        positions: int = 512,
    ) -> None:
        super().__init__()
        self.to_x, self.to_y = (
            Attention(width, width, score, distribution, positions=positions) for _ in range(2)
        )

    def forward(self, x: Tensor, y: Tensor, x_mask: Tensor, y_mask: Tensor) -> tuple[Attended, Attended]:
        first = self.to_x(masked_mean(y, y_mask), x, mask=x_mask)
        of_y = self.to_y(first.context, y, mask=y_mask)
        return self.to_x(of_y.context, x, mask=x_mask), of_y
