"""The AM-LSTM's passes, in place on buffers. `amlstm.py` has the equations and their literal form."""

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


def tape_for(gates: Tensor) -> Tape:
    """The gates i, f, g, o over the input products, the attention gate's a and t, and tanh(c')."""
    rows, width = len(gates), gates.shape[1] // 4
    return gates, gates.new_empty(rows, 2 * width), gates.new_empty(rows, width)


def forward(gates: Tensor, sizes: list[int], tracks: State, weights: Weights) -> Tape:
    """One sigmoid serves a whole row of gates, since tanh(x) = 2σ(2x) − 1. A tanh of a slice is slow."""
    _, attention, squashed = tape = tape_for(gates)
    width, less_one = squashed.shape[1], gates.new_full((), -1)
    w_hh, w_att = (weights[name].T.clone(memory_format=torch.contiguous_format) for name in _MATRICES)
    b_att = weights.get("bias_att", gates.new_zeros(2 * width)).clone()
    for doubled in (gates.chunk(4, 1)[2], w_hh.chunk(4, 1)[2], w_att[:, width:], b_att[width:]):
        doubled *= 2
    rows = steps(
        sizes, gates, gates[:, : 2 * width], *gates.chunk(4, 1), attention, *attention.chunk(2, 1), squashed
    )
    for (every, i_f, i, f, g, o, a_t, a, t, s), (h, h_next), (c, c_next) in zip(
        rows, moves(sizes, tracks[0]), moves(sizes, tracks[1]), strict=True
    ):
        every.addmm_(h, w_hh).sigmoid_()
        torch.addmm(b_att, i_f, w_att, out=a_t).sigmoid_()
        torch.add(less_one, g, alpha=2, out=g)
        torch.add(less_one, t, alpha=2, out=t)
        torch.mul(f, c, out=c_next).addcmul_(i, g).addcmul_(a, t)
        torch.mul(o, torch.tanh(c_next, out=s), out=h_next)
    return tape


def backward(
    tape: Tape, sizes: list[int], tracks: State, weights: Weights, d_output: Tensor, carried: State
) -> tuple[Tensor, Weights]:
    gates, attention, squashed = tape
    d_gates, d_attention, two = torch.empty_like(gates), torch.empty_like(attention), attention.shape[1]
    w_hh, w_att = (weights[name] for name in _MATRICES)
    values = steps(sizes, gates[:, :two], *gates.chunk(4, 1), *attention.chunk(2, 1), squashed, d_output)
    slopes = steps(
        sizes, d_gates, d_gates[:, :two], *d_gates.chunk(4, 1), d_attention, *d_attention.chunk(2, 1)
    )
    running = heads(sizes, *carried, torch.empty_like(carried[0]))
    for value, slope, (c, _), (dh, dc, spare) in reversed(
        list(zip(values, slopes, moves(sizes, tracks[1]), running, strict=True))
    ):
        i_f, i, f, g, o, a, t, s, d_out = value
        d_every, d_i_f, di, df, dg, do, d_a_t, da, dt = slope
        dh += d_out
        through_sigmoid(torch.mul(dh, s, out=spare), o, grad_input=do)
        dc += through_tanh(dh.mul_(o), s, grad_input=spare)
        through_sigmoid(torch.mul(dc, t, out=spare), a, grad_input=da)
        through_tanh(torch.mul(dc, a, out=spare), t, grad_input=dt)
        through_tanh(torch.mul(dc, i, out=spare), g, grad_input=dg)
        torch.mul(dc, g, out=di)
        torch.mul(dc, c, out=df)
        through_sigmoid(d_i_f.addmm_(d_a_t, w_att), i_f, grad_input=d_i_f)
        dc *= f
        torch.mm(d_every, w_hh, out=dh)
    return d_gates, weight_gradients(gates, sizes, tracks, d_gates, d_attention)


def weight_gradients(
    gates: Tensor, sizes: list[int], tracks: State, d_gates: Tensor, d_attention: Tensor
) -> Weights:
    return {
        "weight_hh": d_gates.T @ before(sizes, tracks[0]),
        "weight_att": d_attention.T @ gates[:, : d_attention.shape[1]],
        "bias_att": d_attention.sum(0),
    }


_MATRICES = ("weight_hh", "weight_att")
PASSES = Passes(forward, backward)
