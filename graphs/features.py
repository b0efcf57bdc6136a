"""Where nodes get their features: fixed word vectors, learned ones, or an encoder's reading of the text."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from graphs.documents import DocumentGraphs
from graphs.tokens import spans, tokenize
from graphs.vectors import standardise

# Some documents, and the word (N,) of each of their nodes -> the arguments of `NodeFeatures.forward`.
Reader = Callable[[np.ndarray, np.ndarray], tuple[Tensor, ...]]

SCALE = 0.22  # the root mean square of a node's features
MOST_PIECES = 256  # of a document, that an encoder reads
TEXTS_AT_ONCE = 8
RESIDENT = 2**30  # bytes of fixed vectors that stay on the network's device


class NodeFeatures(nn.Module):
    """`forward(*reader(documents, words))` gives x (N, width)."""

    width: int

    def reader(self, texts: Sequence[str], graphs: DocumentGraphs) -> Reader:
        raise NotImplementedError

    def forward(self, *inputs: Tensor) -> Tensor:
        return inputs[0]


class FixedVectors(NodeFeatures):
    """Pretrained vectors, centred and scaled to one length.

    `lookup` gives (words, *shape): one vector or several for each word, and zeros for a word it lacks.
    """

    centre: Tensor

    def __init__(self, lookup: Callable[[list[str]], np.ndarray], shape: Sequence[int]) -> None:
        super().__init__()
        self.lookup, self.width = lookup, math.prod(shape)
        self.register_buffer("centre", torch.zeros(*shape))

    def centre_on(self, words: list[str]) -> None:
        vectors = self.lookup(words)
        known = vectors.reshape(len(words), -1).any(1).sum()
        self.centre = torch.tensor(vectors.sum(0, dtype=np.float32) / max(known, 1)).float()

    def reader(self, texts: Sequence[str], graphs: DocumentGraphs) -> Reader:
        vectors = SCALE * standardise(self.lookup(graphs.words), self.centre.cpu().numpy())
        table = torch.from_numpy(vectors.reshape(-1, self.width))
        table = table.to(self.centre.device) if table.nbytes < RESIDENT else table
        return lambda _, words: (table.index_select(0, torch.from_numpy(words).to(table.device)),)


class LearnedVectors(NodeFeatures):
    """A vector learned for each word of `vocabulary`, and one for all others."""

    def __init__(self, vocabulary: list[str], width: int) -> None:
        super().__init__()
        self.vocabulary, self.width = vocabulary, width
        self.table = nn.Embedding(len(vocabulary) + 1, width)
        nn.init.normal_(self.table.weight, std=0.05)  # small, so that what is learned soon outweighs it

    def reader(self, texts: Sequence[str], graphs: DocumentGraphs) -> Reader:
        places = {word: place for place, word in enumerate(self.vocabulary, 1)}
        rows = np.array([places.get(word, 0) for word in graphs.words])
        return lambda _, words: (torch.from_numpy(rows[words]),)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.table(inputs[0])


class ContextualVectors(NodeFeatures):
    """The mean of a Hugging Face encoder's outputs over the pieces of each word, wherever the text uses it.

    The encoder reads the first `MOST_PIECES` pieces. A word met only later gets the mean of them all.
    Its weights learn along with the network.
    """

    def __init__(self, encoder: Any, tokenizer: Any) -> None:
        super().__init__()
        self.encoder, self.tokenizer, self.width = encoder, tokenizer, encoder.config.hidden_size

    def reader(self, texts: Sequence[str], graphs: DocumentGraphs) -> Reader:
        def read(documents: np.ndarray, words: np.ndarray) -> tuple[Tensor, ...]:
            chosen, sizes = [texts[document] for document in documents], graphs.sizes[documents]
            pieces = self.tokenizer(
                chosen,
                truncation=True,
                max_length=min(MOST_PIECES, self.tokenizer.model_max_length),
                padding=True,
                padding_side="right",
                return_offsets_mapping=True,
                return_tensors="pt",
            )
            nodes = []
            for text, offsets, stop, size in zip(
                chosen, pieces["offset_mapping"], sizes.cumsum(), sizes, strict=True
            ):
                own = {graphs.words[words[node]]: node for node in range(stop - size, stop)}
                nodes.append(_nodes_of_pieces(text, offsets.numpy(), own))
            owners = torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes))
            return pieces["input_ids"], pieces["attention_mask"], torch.from_numpy(np.stack(nodes)), owners

        return read

    def forward(self, *inputs: Tensor) -> Tensor:
        ids, real, nodes, owners = inputs
        outputs = self._encode(ids, real)
        mean = (outputs * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        x = scatter(outputs[nodes >= 0], nodes[nodes >= 0], dim_size=len(owners), reduce="mean")
        x = torch.where(x.any(1, keepdim=True), x, mean.index_select(0, owners))
        return SCALE * nn.functional.layer_norm(x, [self.width])

    def _encode(self, ids: Tensor, real: Tensor) -> Tensor:
        """Texts of like length go together, so that little of the work is on padding."""
        order = real.sum(1).argsort(stable=True)
        outputs = []
        for rows in order.split(TEXTS_AT_ONCE if ids.is_cpu else len(ids)):
            length = int(real[rows].sum(1).max())
            output = self.encoder(input_ids=ids[rows, :length], attention_mask=real[rows, :length])
            outputs.append(nn.functional.pad(output.last_hidden_state, (0, 0, 0, ids.shape[1] - length)))
        return torch.cat(outputs).index_select(0, order.argsort())


class FrozenContext(NodeFeatures):
    """`ContextualVectors` of an encoder that does not learn, so each document is encoded only once."""

    def __init__(self, encoder: Any, tokenizer: Any) -> None:
        super().__init__()
        self.width = encoder.config.hidden_size
        self._context = [
            ContextualVectors(encoder, tokenizer).eval()
        ]  # in a list: it is not part of the state

    def reader(self, texts: Sequence[str], graphs: DocumentGraphs) -> Reader:
        [context] = self._context
        read = context.reader(texts, graphs)
        known: dict[int, Tensor] = {}

        @torch.no_grad()
        def remembered(documents: np.ndarray, _: np.ndarray) -> tuple[Tensor, ...]:
            if len(new := np.setdiff1d(documents, list(known.keys() & documents.tolist()))):
                inputs = read(new, graphs.batch(new).words)
                x = context(*(tensor.to(context.encoder.device) for tensor in inputs)).half().cpu()
                known.update(zip(new.tolist(), x.split(graphs.sizes[new].tolist()), strict=True))
            return (torch.cat([known[document] for document in documents.tolist()]).float(),)

        return remembered


def _nodes_of_pieces(text: str, offsets: np.ndarray, nodes: dict[str, int]) -> np.ndarray:
    """The node of the word in which each piece ends, or -1."""
    text = text[: offsets.max()]
    starts = [start for start, _ in spans(text)]
    of_word = np.array([-1, *(nodes.get(word, -1) for word in tokenize(text))])
    return np.where(offsets[:, 1] > offsets[:, 0], of_word[np.searchsorted(starts, offsets[:, 1])], -1)
