"""The RAU's passes, in place on buffers. `rau.py` has the equations and their literal form."""

import torch
from torch import Tensor

from sequence.cells.scan import (
    Passes,
    State,
    Tape,
    Weights,
    before,
    heads,
    moves,
    steps,
    through_sigmoid,
    through_tanh,
)

EPSILON = 1e-5  # of the layer norm
_through_norm = torch.ops.aten.native_layer_norm_backward.default
_through_relu = torch.ops.aten.threshold_backward.grad_input


def forward(gates: Tensor, sizes: list[int], tracks: State, weights: Weights) -> Tape:
    """The tape: the input products, of which z, r and u become their gates and c the layer norm's input;
    the candidate n; r ⊙ h; the attention a; and the layer norm's means and inverse deviations."""
    width = tracks[0].shape[1]
    candidates, reset, attention = (gates.new_empty(len(gates), width) for _ in range(3))
    w_hh, w_hn = (weights[name].T for name in ("weight_hh", "weight_hn"))
    gain, shift, moments = weights["norm_weight"], weights.get("norm_bias"), []
    rows = steps(
        sizes, gates[:, width:], gates[:, width : 3 * width], *gates.chunk(5, 1), candidates, reset, attention
    )
    for (four, z_r, from_x, z, r, c, u, n, rh, a), (h, h_next) in zip(
        rows, moves(sizes, tracks[0]), strict=True
    ):
        four.addmm_(h, w_hh)
        z_r.sigmoid_()
        torch.addmm(from_x, torch.mul(r, h, out=rh), w_hn, out=n).tanh_()
        normed, *own = torch.native_layer_norm(c, (width,), gain, shift, EPSILON)
        moments.append(own)
        torch.lerp(h, n, z, out=h_next).addcmul_(torch._softmax(normed, 1, False, out=a), u.relu_())
    return gates, candidates, reset, attention, *map(torch.cat, zip(*moments, strict=True))


def backward(
    tape: Tape, sizes: list[int], tracks: State, weights: Weights, d_output: Tensor, carried: State
) -> tuple[Tensor, Weights]:
    gates, candidates, reset, attention, means, scales = tape
    width, gain, spare = reset.shape[1], weights["norm_weight"], gates.new_empty(3, *carried[0].shape)
    w_hh, w_hn, d_norms = weights["weight_hh"], weights["weight_hn"], []
    values = steps(
        sizes, gates[:, width:], *gates.chunk(5, 1), candidates, attention, means, scales, d_output
    )
    for value, (h, _), (dh, one, two, three) in reversed(
        list(zip(values, moves(sizes, tracks[0]), heads(sizes, *carried, *spare), strict=True))
    ):
        d_four, dn, z, r, c, u, n, a, mean, scale, d_out = value  # each gate ends as its gradient
        dh += d_out
        d_normed = torch._softmax_backward_data(torch.mul(dh, u, out=one), a, 1, a.dtype)
        _through_relu(torch.mul(dh, a, out=one), u, 0, grad_input=u)
        # The bias is passed for its shape alone.
        dc, *own = _through_norm(d_normed, c, (width,), mean, scale, gain, gain, (True, True, True))
        c.copy_(dc)
        d_norms.append(own)
        through_tanh(torch.mul(dh, z, out=one), n, grad_input=dn)
        through_sigmoid(torch.sub(n, h, out=two).mul_(dh), z, grad_input=z)
        dh.sub_(one).addcmul_(torch.mm(dn, w_hn, out=three), r)
        through_sigmoid(three.mul_(h), r, grad_input=r)
        dh.addmm_(d_four, w_hh)
    d_gain, d_shift = (torch.stack(each).sum(0) for each in zip(*d_norms, strict=True))
    return gates, matrix_gradients(reset, sizes, tracks, gates) | {
        "norm_weight": d_gain,
        "norm_bias": d_shift,
    }


def matrix_gradients(reset: Tensor, sizes: list[int], tracks: State, d_gates: Tensor) -> Weights:
    width = reset.shape[1]
    return {
        "weight_hh": d_gates[:, width:].T @ before(sizes, tracks[0]),
        "weight_hn": d_gates[:, :width].T @ reset,
    }


PASSES = Passes(forward, backward)
