"""AGGNN's default design on padded adjacency matrices, as TextING lays its graphs out."""

import numpy as np
import torch
from torch import Tensor

from graphs.aggnn import AGGNN, dropout
from graphs.documents import DocumentGraphs


def padded(graphs: DocumentGraphs, documents: np.ndarray, longest: int) -> tuple[Tensor, Tensor]:
    """Words (B, L), which are -1 in the padding, and A (B, L, L) with a loop on every node."""
    words, joined = np.full((len(documents), longest), -1), torch.eye(longest).repeat(len(documents), 1, 1)
    for at, document in enumerate(documents):
        own = graphs.nodes[graphs.node_starts[document] : graphs.node_starts[document + 1]]
        a, b = graphs.edges[graphs.edge_starts[document] : graphs.edge_starts[document + 1]].T
        words[at, : len(own)], joined[at, a, b], joined[at, b, a] = own, 1, 1
    return torch.from_numpy(words), joined


def forward(model: AGGNN, x: Tensor, A: Tensor, real: Tensor) -> Tensor:
    """The logits that `model` gives, from its own weights. x is (B, L, features), and real (B, L)."""
    h, scale = model.project(dropout(x, model.config.dropout) if model.training else x), A.sum(2).rsqrt()
    normalised, width = A * scale[:, :, None] * scale[:, None], h.shape[2]
    for conv in model.convs:
        a_zr, a_n = conv.W_zrh(conv.W_a(normalised @ h)).split([2 * width, width], 2)
        z, r = torch.sigmoid(a_zr + conv.U_zr(h)).chunk(2, 2)
        E = conv.W(h).clamp(-40, 40).exp()
        h = h + z * (torch.tanh(a_n + conv.U_h(r * h)) - h) + A @ (E * h) / (A @ E)
    [pool] = model.pools
    e = (pool.theta * pool.w(h)).clamp(-40, 40).exp()
    S = scale[..., None].square() * e / (normalised @ e) * normalised.sum(2, keepdim=True)
    rank = S[..., 0].masked_fill(~real, -1).argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    kept = (rank < (pool.ratio * real.sum(1, keepdim=True)).ceil())[..., None]
    h = normalised @ (S * h)
    return model.head(
        torch.cat([(h * kept).sum(1) / kept.sum(1), h.masked_fill(~kept, -torch.inf).amax(1)], 1)
    )
