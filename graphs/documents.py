"""The graphs of many documents, packed in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

Token = TypeVar("Token")
BLANK = ""  # the one node of a document that has no words


class Batch(NamedTuple):
    words: np.ndarray  # (N,)
    counts: np.ndarray  # (N,)
    edge_index: np.ndarray  # (2, E), with each edge in both directions
    owners: np.ndarray  # (N,) each node's document, counted within the batch


@dataclass(frozen=True)
class DocumentGraphs:
    """A graph for each document: a node for each distinct word, in order of first use, and an
    undirected edge between words that share a window (Zhong and Sun, eds., 2023, section 7.3.1).
    """

    words: list[str]
    nodes: np.ndarray  # (N,) each node's place in `words`
    counts: np.ndarray  # (N,) how often each node's document uses its word
    edges: np.ndarray  # (E, 2) nodes counted within their document; each edge once, lower node first
    node_starts: np.ndarray  # (B + 1,)
    edge_starts: np.ndarray  # (B + 1,)

    @classmethod
    def build(cls, documents: Sequence[Sequence[str]], window: int = 3) -> "DocumentGraphs":
        if window < 1:
            raise ValueError(f"Got window={window}. A window holds at least one word.")
        documents = [document or [BLANK] for document in documents]
        words, tokens = _number(list(chain.from_iterable(documents)))
        owner = np.repeat(np.arange(len(documents)), [len(document) for document in documents])
        _, first, distinct = np.unique(owner * len(words) + tokens, return_index=True, return_inverse=True)
        node = np.argsort(np.argsort(first))[distinct]  # of each token
        first.sort()

        keys = [np.empty(0, np.int64)]
        for reach in range(1, window):
            a, b = node[:-reach], node[reach:]
            joined = (owner[:-reach] == owner[reach:]) & (a != b)
            keys.append((np.minimum(a, b) * len(first) + np.maximum(a, b))[joined])
        edges = np.stack(np.divmod(np.unique(np.concatenate(keys)), max(len(first), 1)), axis=1)

        node_starts = np.searchsorted(owner[first], np.arange(len(documents) + 1))
        edge_starts = np.searchsorted(edges[:, 0], node_starts)
        edges -= np.repeat(node_starts[:-1], np.diff(edge_starts))[:, None]
        nodes, counts, edges = (array.astype(np.int32) for array in (tokens[first], np.bincount(node), edges))
        return cls(words, nodes, counts, edges, node_starts, edge_starts)

    @classmethod
    def join(cls, parts: Sequence["DocumentGraphs"]) -> "DocumentGraphs":
        """The documents of all `parts`, in order."""
        words, places = _number([word for part in parts for word in part.words])
        offsets = _starts([len(part.words) for part in parts])
        nodes = [places[offset + part.nodes] for part, offset in zip(parts, offsets, strict=False)]
        return cls(
            words,
            np.concatenate(nodes).astype(np.int32),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.edges for part in parts]),
            _starts(np.concatenate([part.sizes for part in parts])),
            _starts(np.concatenate([np.diff(part.edge_starts) for part in parts])),
        )

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of nodes in each document."""
        return np.diff(self.node_starts)

    def runs(self, documents: np.ndarray, nodes: int) -> list[np.ndarray]:
        """`documents` cut into consecutive runs of about `nodes` nodes, to bound the memory of a batch."""
        run = (self.sizes[documents].cumsum() - 1) // nodes
        return np.split(documents, np.flatnonzero(np.diff(run)) + 1)

    def take(self, documents: np.ndarray) -> "DocumentGraphs":
        """Some documents, as if no others had been built."""
        rows, sizes = _ranges(self.node_starts, documents)
        edge_rows, edge_counts = _ranges(self.edge_starts, documents)
        used, nodes = _renumber(self.nodes[rows], len(self.words))
        words = [self.words[place] for place in used.tolist()]
        return DocumentGraphs(
            words, nodes, self.counts[rows], self.edges[edge_rows], _starts(sizes), _starts(edge_counts)
        )

    def batch(self, documents: np.ndarray) -> Batch:
        """Some documents as one disconnected graph."""
        rows, sizes = _ranges(self.node_starts, documents)
        edge_rows, edge_counts = _ranges(self.edge_starts, documents)
        edges = (self.edges[edge_rows] + np.repeat(_starts(sizes)[:-1], edge_counts)[:, None]).T
        owners = np.repeat(np.arange(len(documents)), sizes)
        return Batch(self.nodes[rows], self.counts[rows], np.hstack([edges, edges[::-1]]), owners)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays, for saving. Words hold no white space, so line breaks can part them."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**arrays, "words": np.frombuffer("\n".join(self.words).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "DocumentGraphs":
        rest = {name: array for name, array in arrays.items() if name != "words"}
        return cls(arrays["words"].tobytes().decode().split("\n"), **rest)


def _number(tokens: list[Token]) -> tuple[list[Token], np.ndarray]:
    """The distinct tokens in order of first use, and each token's place among them."""
    places = {word: place for place, word in enumerate(dict.fromkeys(tokens))}
    return list(places), np.fromiter(map(places.__getitem__, tokens), np.int64, len(tokens))


def _renumber(numbers: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """`_number`, for whole numbers below `limit`."""
    first = np.full(limit, len(numbers))
    np.minimum.at(first, numbers, np.arange(len(numbers)))
    order = np.argsort(first, kind="stable")
    return order[: (first < len(numbers)).sum()], np.argsort(order).astype(np.int32)[numbers]


def _starts(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def _ranges(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every row from starts[i] up to starts[i + 1] for each chosen i, and how many each gave."""
    counts = starts[chosen + 1] - starts[chosen]
    return np.arange(counts.sum()) + np.repeat(starts[chosen] - _starts(counts)[:-1], counts), counts
