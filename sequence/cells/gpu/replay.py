"""A cell's passes as CUDA graphs, which launch all the steps' small kernels with one call."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from sequence.cells.scan import Passes

MOST_SHAPES = 8  # each holds buffers of its own; further ones run without a graph


@cache
def replayed(passes: Passes) -> Passes:
    """The forward pass writes to its tracks, and the backward one to what it carries."""
    return Passes(_Replay(passes.forward, written=2), _Replay(passes.backward, written=5))


class _Replay:
    def __init__(self, function: Callable[..., Any], written: int) -> None:
        self.function, self.written = function, written
        self.graphs: dict[str, tuple[torch.cuda.CUDAGraph, Any, Any]] = {}

    def __call__(self, *given: Any) -> Any:
        key = repr(tree_map_only(Tensor, lambda one: (one.shape, one.dtype, one.device), given))
        if key not in self.graphs and len(self.graphs) >= MOST_SHAPES:
            return self.function(*given)
        with torch.cuda.device_of(_tensors(given)[0]):
            if key not in self.graphs:
                self.graphs[key] = self._capture(given)
            graph, inputs, outputs = self.graphs[key]
            torch._foreach_copy_(_tensors(inputs), _tensors(given))
            graph.replay()
        torch._foreach_copy_(_tensors(given[self.written]), _tensors(inputs[self.written]))
        return tree_map_only(Tensor, torch.clone, outputs)

    def _capture(self, given: Any) -> tuple[torch.cuda.CUDAGraph, Any, Any]:
        inputs, graph = tree_map_only(Tensor, torch.clone, given), torch.cuda.CUDAGraph()
        self.function(*inputs)  # cuBLAS sets itself up on first use, which cannot be captured
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            return graph, inputs, self.function(*inputs)


def _tensors(tree: Any) -> list[Tensor]:
    return [one for one in tree_leaves(tree) if isinstance(one, Tensor)]
