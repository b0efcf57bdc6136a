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
    """The input products, of which g and o become their gates; i and f; the attention gate's a and t;
    and tanh(c')."""
    rows, width = len(gates), gates.shape[1] // 4
    return gates, *(gates.new_empty(rows, parts * width) for parts in (2, 2, 1))


def forward(gates: Tensor, sizes: list[int], tracks: State, weights: Weights) -> Tape:
    """A tanh of a slice is slow, so it is taken as 2σ(2x) − 1, together with the sigmoid beside it."""
    _, pair, attention, squashed = tape = tape_for(gates)
    width, less_one = squashed.shape[1], gates.new_full((), -1)
    w_hh, w_att = weights["weight_hh"].T, weights["weight_att"].clone().T
    b_att = weights.get("bias_att", gates.new_zeros(2 * width)).clone()
    w_att[:, width:] *= 2
    b_att[width:] *= 2
    halves = (part for one in (pair, attention) for part in (one, *one.chunk(2, 1)))
    rows = steps(sizes, gates, *gates.chunk(2, 1), *gates.chunk(4, 1)[2:], *halves, squashed)
    for (every, first, g_o, g, o, i_f, i, f, a_t, a, t, s), (h, h_next), (c, c_next) in zip(
        rows, moves(sizes, tracks[0]), moves(sizes, tracks[1]), strict=True
    ):
        every.addmm_(h, w_hh)
        torch.addmm(b_att, torch.sigmoid(first, out=i_f), w_att, out=a_t).sigmoid_()
        g += g
        g_o.sigmoid_()
        torch.add(less_one, g, alpha=2, out=g)
        torch.add(less_one, t, alpha=2, out=t)
        torch.mul(f, c, out=c_next).addcmul_(i, g).addcmul_(a, t)
        torch.mul(o, torch.tanh(c_next, out=s), out=h_next)
    return tape


def backward(
    tape: Tape, sizes: list[int], tracks: State, weights: Weights, d_output: Tensor, carried: State
) -> tuple[Tensor, Weights]:
    gates, pair, attention, squashed = tape
    w_hh, w_att, spare = weights["weight_hh"], weights["weight_att"], gates.new_empty(2, *carried[0].shape)
    halves = (part for one in (pair, attention) for part in (one, *one.chunk(2, 1)))
    values = steps(sizes, gates, gates.chunk(2, 1)[0], *gates.chunk(4, 1), *halves, squashed, d_output)
    for value, (c, _), (dh, dc, one, two) in reversed(
        list(zip(values, moves(sizes, tracks[1]), heads(sizes, *carried, *spare), strict=True))
    ):
        d_every, d_i_f, di, df, g, o, i_f, i, f, a_t, a, t, s, d_out = value  # g, o, a and t end as gradients
        dh += d_out
        dc += through_tanh(torch.mul(dh, o, out=one), s, grad_input=one)
        through_sigmoid(dh.mul_(s), o, grad_input=o)
        torch.mul(dc, a, out=two)
        through_sigmoid(torch.mul(dc, t, out=one), a, grad_input=a)
        through_tanh(two, t, grad_input=t)
        torch.mul(dc, g, out=di)
        torch.mul(dc, c, out=df)
        through_tanh(torch.mul(dc, i, out=one), g, grad_input=g)
        through_sigmoid(d_i_f.addmm_(a_t, w_att), i_f, grad_input=d_i_f)
        dc *= f
        torch.mm(d_every, w_hh, out=dh)
    return gates, weight_gradients(tape, sizes, tracks)


def weight_gradients(tape: Tape, sizes: list[int], tracks: State) -> Weights:
    """From a tape that a backward pass has written over."""
    d_gates, pair, d_attention, _ = tape
    return {
        "weight_hh": d_gates.T @ before(sizes, tracks[0]),
        "weight_att": d_attention.T @ pair,
        "bias_att": d_attention.sum(0),
    }


PASSES = Passes(forward, backward)
