"""The recurrent attention unit: a GRU with a third, attention gate."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from sequence.cells import rau_scan
from sequence.cells.cell import Cell
from sequence.cells.scan import Passes
from sequence.cells.stack import RecurrentStack, Shapes, State, Weights


def _shapes(input_size: int, width: int, bias: bool) -> Shapes:
    shapes: Shapes = {
        "weight_ih": (5 * width, input_size),
        "weight_hh": (4 * width, width),
        "weight_hn": (width, width),
        "norm_weight": (width,),
    }
    return shapes | ({"bias_gates": (3 * width,), "norm_bias": (width,)} if bias else {})


def _step(projected: Tensor, state: State, weights: Weights) -> tuple[Tensor]:
    (h,), width = state, state[0].shape[-1]
    if "bias_gates" in weights:
        projected = projected + F.pad(weights["bias_gates"], (0, 2 * width))
    n, rest = projected.split([width, 4 * width], -1)
    z_r, c, u = (rest + F.linear(h, weights["weight_hh"])).split([2 * width, width, width], -1)
    z, r = z_r.sigmoid().chunk(2, -1)
    n = (n + F.linear(r * h, weights["weight_hn"])).tanh()
    a = F.layer_norm(c, (width,), weights["norm_weight"], weights.get("norm_bias")).softmax(-1)
    return (h + z * (n - h) + a * u.relu(),)


class RAUCell(Cell):
    """One step of the RAU, built and called like `nn.GRUCell`.

    Source: Zhong and Sun, eds., Attention Augmented Learning Machines, 2023, chapter 2.

        z, r = σ(W[x, h] + b)  each           n = tanh(W_n[x, r ⊙ h] + b_n)      [2.8-2.10]
        a  = softmax(LayerNorm(W_xc x + W_hc h))     over the hidden units       [2.5, 2.6]
        u  = a ⊙ ReLU(W_xu x + W_hu h)                                           [2.7]
        h' = (1 − z) ⊙ h + z ⊙ n + u                                             [2.11]

    `weight_ih` stacks the input's weights for n, z, r, c and u, `weight_hh` the state's for the last four,
    and `bias_gates` the biases of the first three. `weight_hn` is the state's for n.

    Shapes: x (B, D), h (B, H) -> h' (B, H). B may be left out.

    Departure: the book puts the layer norm "on the attention gate"; here it is before the softmax.
    `nn.GRU` resets after its product and lets z weigh h, so its weights do not load.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            input_size, hidden_size, bias, device, dtype, shapes=_shapes(input_size, hidden_size, bias)
        )

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return _step(*self.prepare(input, None if hx is None else (hx,), parts=1))[0]


class RAU(RecurrentStack):
    """Layers of `RAUCell`, which has the equations, built and called like `nn.GRU`.

    Shapes: input (T, B, D), h (layers * directions, B, H) -> output (T, B, directions * H), h.
    `batch_first`, unbatched and packed input behave as in `nn.GRU`.
    """

    kernels = "sequence.cells.gpu.rau"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            input_size,
            hidden_size,
            num_layers,
            bias,
            batch_first,
            dropout,
            bidirectional,
            state_sizes=(hidden_size,),
        )
        self.create_parameters(device, dtype)

    def cell_shapes(self, input_size: int) -> Shapes:
        return _shapes(input_size, self.hidden_size, self.bias)

    def step(self, projected: Tensor, state: State, weights: Weights) -> State:
        return _step(projected, state, weights)

    def passes(self) -> Passes:
        return rau_scan.PASSES

    def with_one_bias(self, weights: Weights) -> Weights:
        own = dict(weights)
        if self.bias:
            own["bias_ih"] = F.pad(own.pop("bias_gates"), (0, 2 * self.hidden_size))
        return own

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Tensor | PackedSequence, Tensor]:
        output, (h,) = self.run(input, None if hx is None else (hx,))
        return output, h
