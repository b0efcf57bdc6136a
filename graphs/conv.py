"""One layer of the attention-gated graph neural network."""

from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter, softmax

from graphs.adjacency import Adjacency

SAFE_SPREAD = 80.0  # exp(±40), its reciprocal and their gradients all fit in float32


class AttentionGatedConv(nn.Module):
    """A gated graph layer with a third, attention gate.

    Zhong and Sun, eds., *Attention Augmented Learning Machines* (2023), chapter 7.

        E  = exp(h W)                                                  [7.1]
        ĥ  = A (E ⊙ h) / A E                                           [7.2]
        a  = Â h W_a                                                   [7.3]
        z  = σ(W_z a + U_z h + b_z)     r = σ(W_r a + U_r h + b_r)     [7.4, 7.5]
        n  = tanh(W_h a + U_h (r ⊙ h) + b_h)                           [7.6]
        h' = z ⊙ n + (1 − z) ⊙ h + ĥ                                   [7.7]

    A holds self-loops, which the book's definition omits and [7.1] needs.
    Shapes: h (N, D) -> h' (N, D).
    """

    def __init__(self, width: int, attention_gate: bool = True) -> None:
        super().__init__()
        self.W = nn.Linear(width, width, bias=False) if attention_gate else None
        self.W_a = nn.Linear(width, width, bias=False)
        self.W_zrh = nn.Linear(width, 3 * width)
        self.U_zr = nn.Linear(width, 2 * width, bias=False)
        self.U_h = nn.Linear(width, width, bias=False)

    def forward(self, h: Tensor, adjacency: Adjacency) -> Tensor:
        width = h.shape[1]
        around = adjacency.weighted(h)
        # W_a is folded into the gates' weights, and each gate has a tensor of its own: slices are slow.
        weights, biases = (self.W_zrh.weight @ self.W_a.weight).split(width), self.W_zrh.bias.split(width)
        a_z, a_r, a_n = (F.linear(around, *own) for own in zip(weights, biases, strict=True))
        U_z, U_r, U_h = (one.T.to(a_z.dtype) for one in (*self.U_zr.weight.split(width), self.U_h.weight))
        own = h.to(a_z.dtype)
        z, r = a_z.addmm_(own, U_z).sigmoid_(), a_r.addmm_(own, U_r).sigmoid_()
        n = a_n.addmm_(r * own, U_h).tanh_()
        gated = h.lerp(n.to(h.dtype), z.to(h.dtype))
        return gated if self.W is None else gated + attend(self.W(h), h, adjacency)


def attend(scores: Tensor, h: Tensor, adjacency: Adjacency) -> Tensor:
    """ĥ: the mean of h over each neighbourhood, under a softmax of `scores` for each feature.

    A neighbour's score depends on that neighbour alone, so two sparse products do, with no tensor
    for each edge. They share one shift of the scores; where no one shift keeps every neighbourhood
    within float32, each takes its own, edge by edge.
    """
    scores = scores.to(adjacency.weight.dtype)
    low, high = scores.detach().aminmax()
    if high - low <= SAFE_SPREAD:
        E = (scores - (low + high) / 2).exp_()
        return adjacency.summed(E * h) / adjacency.summed(E)
    node, neighbour = adjacency.edge_index
    weights = softmax(scores.index_select(0, neighbour), node, num_nodes=len(h))
    return scatter(weights * h.index_select(0, neighbour), node, dim_size=len(h))
