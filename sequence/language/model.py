"""A recurrent language model."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from sequence.cells.named import LAYERS
from sequence.cells.rau import RAU
from sequence.config import CellName, LanguageConfig
from sequence.vocabulary import END, PAD, UNKNOWN

STRETCH = 512  # steps that are scored at once
RUNAWAY, LOOK_EVERY = 20.0, 16  # a RAU's state that counts as lost, and the steps between looks at it


class LanguageModel(nn.Module):
    """Word vectors, recurrent layers and a softmax, with dropout between them (Zaremba et al., 2014).

    Shapes: words (T, B) and a state, or None -> logits of the next words (T, B, V), and the new state.

    Departure: nothing bounds a RAU's state, and on a long stream it may start to feed on itself and never
    recover. So its output is capped at `RUNAWAY`, and a stream whose state has passed that starts afresh.
    """

    def __init__(self, cell: CellName, words: int, config: LanguageConfig) -> None:
        super().__init__()
        width, between = config.width, config.dropout * (config.layers > 1)
        self.embedding, self.dropout = nn.Embedding(words, width), nn.Dropout(config.dropout)
        self.recurrent = LAYERS[cell](width, width, config.layers, dropout=between)
        self.output = None if config.tied else nn.Parameter(torch.empty(words, width))
        self.bias = nn.Parameter(torch.zeros(words))
        for name, weights in self.named_parameters():
            if (config.initial and "norm" not in name) or name in ("output", "embedding.weight"):
                nn.init.uniform_(weights, -(config.initial or 0.1), config.initial or 0.1)

    def forward(self, words: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        read = self._reined if isinstance(self.recurrent, RAU) else self.recurrent
        h, state = read(self.dropout(self.embedding(words)), state)
        output = self.embedding.weight if self.output is None else self.output
        return nn.functional.linear(self.dropout(h), output, self.bias), state

    def _reined(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
        outputs = []
        for piece in x.split(len(x) if self.training else LOOK_EVERY):  # a training batch is short already
            h, state = self.recurrent(piece, state)
            state = state.where(state.amax((0, 2), keepdim=True) <= RUNAWAY, 0)
            outputs.append(h)
        return torch.cat(outputs).clamp(max=RUNAWAY), state

    @torch.no_grad()
    def surprises(self, stream: Tensor) -> Tensor:
        """−log p of each word of one stream, (N,), given all before it. It starts after an END."""
        before, state = torch.cat([stream.new_tensor([END]), stream[:-1]]), None
        found = self.bias.new_empty(len(stream))  # many small results would fragment the heap between logits
        for given, wanted, own in zip(*(one.split(STRETCH) for one in (before, stream, found)), strict=True):
            logits, state = self(given[:, None], state)
            own.copy_(cross_entropy(logits[:, 0], wanted, reduction="none"))
        return found

    @torch.no_grad()
    def carry_on(
        self, words: Tensor, length: int, temperature: float, generator: torch.Generator
    ) -> tuple[list[int], list[float]]:
        """So many known words after `words`, (N,), and the log-probability of each. At 0 it is greedy."""
        state, drawn, logs = None, [], []
        given = torch.cat([words.new_tensor([END]), words])[-STRETCH:, None]
        for _ in range(length):
            logits, state = self(given, state)
            chances = logits[-1, 0].log_softmax(0).cpu()
            noise = -torch.empty_like(chances).exponential_(generator=generator).clamp(min=1e-20).log()
            allowed = chances.index_fill(0, torch.tensor([PAD, UNKNOWN]), -torch.inf)
            drawn.append(int((allowed + temperature * noise).argmax()))  # the Gumbel-max trick
            logs.append(float(chances[drawn[-1]]))
            given = words.new_tensor([drawn[-1:]])
        return drawn, logs


def detached(state: Any) -> Any:
    return tuple(part.detach() for part in state) if isinstance(state, tuple) else state.detach()
