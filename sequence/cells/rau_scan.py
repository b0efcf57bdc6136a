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
    w_hh, w_hn = (weights[name].T.contiguous() for name in ("weight_hh", "weight_hn"))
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
    d_gates, width, gain = torch.empty_like(gates), reset.shape[1], weights["norm_weight"]
    w_hh, w_hn, pair = weights["weight_hh"], weights["weight_hn"], slice(width, 3 * width)
    values = steps(
        sizes, gates[:, pair], *gates.chunk(5, 1)[1:], candidates, attention, means, scales, d_output
    )
    slopes = steps(sizes, d_gates[:, width:], d_gates[:, pair], *d_gates.chunk(5, 1))
    running, d_norms = heads(sizes, *carried, torch.empty_like(carried[0])), []
    for value, slope, (h, _), (dh, spare) in reversed(
        list(zip(values, slopes, moves(sizes, tracks[0]), running, strict=True))
    ):
        z_r, z, r, c, u, n, a, mean, scale, d_out = value
        d_four, d_z_r, dn, dz, dr, dc, du = slope
        dh += d_out
        _through_relu(torch.mul(dh, a, out=spare), u, 0, grad_input=du)
        d_normed = torch._softmax_backward_data(torch.mul(dh, u, out=spare), a, 1, a.dtype)
        # The bias is passed for its shape alone.
        d_c, *own = _through_norm(d_normed, c, (width,), mean, scale, gain, gain, (True, True, True))
        dc.copy_(d_c)
        d_norms.append(own)
        torch.mul(torch.sub(n, h, out=spare), dh, out=dz)
        through_tanh(torch.mul(dh, z, out=spare), n, grad_input=dn)
        dh -= spare
        torch.mul(torch.mm(dn, w_hn, out=spare), h, out=dr)
        through_sigmoid(d_z_r, z_r, grad_input=d_z_r)
        dh.addcmul_(spare, r).addmm_(d_four, w_hh)
    d_gain, d_shift = (torch.stack(each).sum(0) for each in zip(*d_norms, strict=True))
    return d_gates, matrix_gradients(reset, sizes, tracks, d_gates) | {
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
