"""One cell over a whole sequence as a single node of autograd's graph, with a hand-written backward pass.

Tensors hold their steps one after another, step t having `sizes[t]` rows, longest sequence first.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional as F

State = tuple[Tensor, ...]  # the first part is the cell's output
Weights = dict[str, Tensor]
Tape = tuple[Tensor, ...]  # what a forward pass leaves for the backward one
Literal = Callable[[Tensor, list[int], State, Weights], tuple[Tensor, State]]

# Each takes the gradient and the activation's output, and writes to `grad_input`.
through_sigmoid = torch.ops.aten.sigmoid_backward.grad_input
through_tanh = torch.ops.aten.tanh_backward.grad_input


class Passes(NamedTuple):
    """A cell's recurrence, without autograd.

    `forward(products, sizes, tracks, weights)` may overwrite the input products. It fills the tracks: one
    for each part of the state, holding its B starting rows and then its rows after each step.

    `backward(tape, sizes, tracks, weights, d_output, carried)` returns the gradients of the input products
    and of the weights that it used. It turns `carried` from the final state's gradient into the first's.
    It may write over the tape, which is much quicker than filling fresh memory.
    """

    forward: Callable[[Tensor, list[int], State, Weights], Tape]
    backward: Callable[[Tape, list[int], State, Weights, Tensor, State], tuple[Tensor, Weights]]


def can_scan(tensors: Sequence[Tensor]) -> bool:
    """Tracers, compilers, the meta device and transforms such as vmap need to see each operation."""
    watched = torch.jit.is_tracing() or torch.compiler.is_compiling()
    if watched or tensors[0].is_meta or torch._C._are_functorch_transforms_active():
        return False
    return all(forward_ad.unpack_dual(one).tangent is None for one in tensors)


def scan(
    passes: Passes, literal: Literal, x: Tensor, sizes: list[int], state: State, weights: Weights
) -> tuple[Tensor, State]:
    """What `literal` gives for the last four arguments. It is called only for a second derivative."""
    output, *final = _Scan.apply(_Plan(passes, literal, sizes, list(weights)), x, *state, *weights.values())
    return output, tuple(final)


def steps(sizes: list[int], *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """For each step, its rows of every tensor."""
    return zip(*(one.split_with_sizes(sizes) for one in tensors), strict=True)


def moves(sizes: list[int], track: Tensor) -> list[tuple[Tensor, Tensor]]:
    """For each step, the state before it and after it."""
    parts = track.split_with_sizes([sizes[0], *sizes])
    return [
        (old if had == rows else old[:rows], new)
        for old, new, had, rows in zip(parts, parts[1:], [sizes[0], *sizes], sizes, strict=False)
    ]


def heads(sizes: list[int], *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """For each step, as many of every tensor's first rows as it has."""
    cut = {rows: tuple(one[:rows] for one in tensors) for rows in set(sizes)}
    return [cut[rows] for rows in sizes]


def before(sizes: list[int], track: Tensor) -> Tensor:
    """The state before each step, row for row with the input."""
    if sizes[0] == sizes[-1]:
        return track[: -sizes[0]]
    return torch.cat([old for old, _ in moves(sizes, track)])


def _last(sizes: list[int], track: Tensor) -> Tensor:
    ends = zip(track[sizes[0] :].split_with_sizes(sizes), sizes, [*sizes[1:], 0], strict=True)
    return torch.cat([after[going:] for after, rows, going in ends if going < rows][::-1])


class _Plan(NamedTuple):
    passes: Passes
    literal: Literal
    sizes: list[int]
    names: list[str]

    def split(self, tensors: Sequence[Tensor]) -> tuple[State, Weights]:
        parts = len(tensors) - len(self.names)
        return tuple(tensors[:parts]), dict(zip(self.names, tensors[parts:], strict=True))


class _Scan(torch.autograd.Function):
    """Under autocast the input products are taken in its precision. The recurrence has at least 32 bits."""

    @staticmethod
    def forward(ctx: Any, plan: _Plan, x: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        (state, weights), sizes = plan.split(others), plan.sizes
        products = F.linear(x, weights["weight_ih"], weights.get("bias_ih")).contiguous()
        given = torch.promote_types(products.dtype, state[0].dtype)
        exact = torch.promote_types(given, torch.float32)
        tracks = tuple(x.new_empty(sizes[0] + len(x), part.shape[1], dtype=exact) for part in state)
        for track, part in zip(tracks, state, strict=True):
            track[: sizes[0]] = part
        with torch.autocast(x.device.type, enabled=False):
            tape = plan.passes.forward(products.to(exact), sizes, tracks, _cast(weights, exact))
        ctx.plan, ctx.inputs, ctx.rough = plan, len(others), products.dtype
        ctx.save_for_backward(x, *others, *tracks, *tape)
        return tracks[0][sizes[0] :].to(given, copy=True), *(_last(sizes, one).to(given) for one in tracks)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor, *d_final: Tensor) -> tuple[Tensor | None, ...]:
        plan, (x, *saved) = ctx.plan, ctx.saved_tensors
        (state, weights), kept = plan.split(saved[: ctx.inputs]), saved[ctx.inputs :]
        if torch.is_grad_enabled():
            with torch.autocast(x.device.type, ctx.rough, enabled=ctx.rough != weights["weight_ih"].dtype):
                output, final = plan.literal(x, plan.sizes, state, weights)
            return None, *_derivable([output, *final], [x, *saved[: ctx.inputs]], [d_output, *d_final])
        tracks, tape, exact = tuple(kept[: len(state)]), tuple(kept[len(state) :]), kept[0].dtype
        if torch._C._autograd._get_current_graph_task_keep_graph():
            tape = tuple(one.clone() for one in tape)
        carried = tuple(one.to(exact, memory_format=torch.contiguous_format, copy=True) for one in d_final)
        with torch.autocast(x.device.type, enabled=False):
            d_products, found = plan.passes.backward(
                tape, plan.sizes, tracks, _cast(weights, exact), d_output.to(exact), carried
            )
            rough = d_products.to(ctx.rough)
            found |= {"weight_ih": (x.to(ctx.rough).T @ rough).T, "bias_ih": d_products.sum(0)}
            d_x = rough @ weights["weight_ih"].to(ctx.rough) if ctx.needs_input_grad[1] else None
        return None, d_x, *carried, *(found[name] for name in plan.names)


def _cast(weights: Weights, dtype: torch.dtype) -> Weights:
    return {name: one.to(dtype).contiguous() for name, one in weights.items()}


def _derivable(outputs: list[Tensor], inputs: list[Tensor], d_outputs: list[Tensor]) -> list[Tensor | None]:
    wanted = [one for one in inputs if one.requires_grad]
    found = iter(torch.autograd.grad(outputs, wanted, d_outputs, create_graph=True, allow_unused=True))
    return [next(found) if one.requires_grad else None for one in inputs]
