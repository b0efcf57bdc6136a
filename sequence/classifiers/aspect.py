"""The sentiment of a sentence towards an aspect in it."""

import torch
from torch import Tensor, nn

from sequence.attention import AlternatingCoAttention, Attention, MultiHopMemory, ParallelCoAttention
from sequence.attention.coattention import masked_mean
from sequence.classifiers.base import SequenceClassifier
from sequence.config import AspectConfig, CellName

NEAR = 8  # words; all that are further from the aspect count as equally far


class AspectClassifier(SequenceClassifier):
    """`parts` is 1 at the aspect's words. With h the sentence as it was read, and a the aspect's part of h:

        memory            mean(a) reads h `hops` times
        co-attention      h and a attend to each other at once
        alternating       or in turn
        atae              ATAE-LSTM (Wang et al., 2016): the aspect's mean vector v joins every word, and
                          asks h; the result is tanh(W_p context + W_x last)

    Departure: but under `atae`, each word's vector gets a learned one for its distance from the aspect.
    """

    def __init__(self, cell: CellName, classes: int, config: AspectConfig) -> None:
        atae = config.attention == "atae"
        super().__init__(cell, config, config.embedding * (1 + atae))
        self.form, width = config.attention, self.reader.width
        how = config.score, config.distribution
        self.attention: nn.Module
        if atae:
            self.ask, self.join = nn.Linear(config.embedding, width), nn.Linear(2 * width, width)
            self.attention = Attention(width, width, *how, positions=config.max_words)
        else:
            self.distance = nn.Embedding(2 * NEAR + 1, config.embedding)
            nn.init.normal_(self.distance.weight, std=0.3)
        if self.form == "memory":
            self.attention = MultiHopMemory(width, config.hops, *how, config.max_words)
        elif self.form == "alternating":
            self.attention = AlternatingCoAttention(width, *how, config.max_words)
        elif not atae:
            self.attention = ParallelCoAttention(width, config.distribution)
        self.head = nn.Linear(width * (1 if atae or self.form == "memory" else 2), classes)

    def forward(self, x: Tensor, mask: Tensor, parts: Tensor) -> tuple[Tensor, Tensor | float]:
        x, aspect = self.dropout(x), parts > 0
        if self.form == "atae":
            v = masked_mean(x, aspect)
            h, last = self.reader(torch.cat([x, v.expand_as(x)], 2), mask)
            found = self.attention(self.ask(v), h, mask=mask).context
            summary = self.join(torch.cat([found, last[:, None]], 2)).tanh()
        else:
            h, _ = self.reader(x + self.distance(distances(aspect).clamp(-NEAR, NEAR) + NEAR), mask)
            if self.form == "memory":
                summary = self.attention(masked_mean(h, aspect), h, mask=mask).context
            else:
                summary = torch.cat([side.context for side in self.attention(h, h, mask, aspect)], 2)
        return self.head(self.dropout(summary[:, 0])), 0.0


def distances(aspect: Tensor) -> Tensor:
    """Of each word from a run of words, (B, T): negative before it, 0 within, positive after."""
    places = torch.arange(aspect.shape[1], device=aspect.device)
    first = aspect.long().argmax(1, keepdim=True)
    return places - places.clamp(first, first + (aspect.sum(1, keepdim=True) - 1).clamp(min=0))
