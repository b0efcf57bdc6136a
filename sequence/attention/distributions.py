"""The distributions a = g(e), over the last axis. Masked keys get 0, and so does all of a masked row."""

import torch
from torch import Tensor


def softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


def sparsemax(scores: Tensor, mask: Tensor) -> Tensor:
    """a = max(e − τ, 0), with the τ that makes them add up to 1 (Martins and Astudillo, 2016)."""
    top = scores.detach().masked_fill(~mask, torch.finfo(scores.dtype).min).amax(-1, keepdim=True)
    below = torch.where(mask, scores - top, -2)  # whatever is 1 below the top gets nothing
    ranked = below.sort(-1, descending=True).values
    ranks = torch.arange(1, scores.shape[-1] + 1, device=scores.device)
    # The mean of the top k, less 1/k, rises with k as far as the last key that is kept, and then falls.
    tau = ((ranked.cumsum(-1) - 1) / ranks).max(-1, keepdim=True).values
    return (below - tau).relu() * mask


def sigmoid(scores: Tensor, mask: Tensor) -> Tensor:
    """Keys do not compete, so the weights need not add up to 1."""
    return scores.sigmoid() * mask


def choose(chances: Tensor, sample: bool) -> Tensor:
    """A weight of 1 on one key: drawn by its chance, or else the likeliest."""
    odds = chances / torch.empty_like(chances).exponential_().clamp(min=1e-20) if sample else chances
    return torch.zeros_like(chances).scatter(-1, odds.argmax(-1, keepdim=True), 1) * (chances > 0)


def reinforce(log_chance: Tensor, reward: Tensor, baseline: Tensor) -> Tensor:
    """A term for the loss of choices that were drawn. It is 0, and its gradient is −(R − b) ∇ log p.

    The baseline b must not depend on the choice. It then lowers the variance and adds no bias.
    """
    return -((reward - baseline).detach() * (log_chance - log_chance.detach())).mean()


# Hard attention goes on to `choose` a key from its softmax.
DISTRIBUTIONS = {"softmax": softmax, "sparsemax": sparsemax, "sigmoid": sigmoid, "hard": softmax}
