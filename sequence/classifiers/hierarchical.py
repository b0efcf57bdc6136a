"""Words into sentences, and sentences into a document."""

import torch
from torch import Tensor, nn

from sequence.attention import QueryPooling
from sequence.cells.named import Reader
from sequence.classifiers.base import SequenceClassifier
from sequence.config import CellName, ClassifierConfig


class HAN(SequenceClassifier):
    """The hierarchical attention network (Yang et al., 2016).

        s_i = pool(read(the words of sentence i))        logits = W pool(read(s₁, s₂, …)) + b

    `parts` counts each row's sentences from 0, with no gaps.
    """

    def __init__(self, cell: CellName, classes: int, config: ClassifierConfig) -> None:
        super().__init__(cell, config, config.embedding)
        width = self.reader.width
        self.sentence_reader = Reader(cell, width, config.width, 1, config.bidirectional, 0)
        self.word_pool, self.sentence_pool = (
            QueryPooling(width, 1, config.score, config.distribution, config.max_words) for _ in range(2)
        )
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor, mask: Tensor, parts: Tensor) -> tuple[Tensor, Tensor | float]:
        lengths = parts.new_zeros(len(x), int(parts.max()) + 1).scatter_add(1, parts, mask.long())
        real = lengths > 0
        words, spoken = _regroup(self.dropout(x[mask]), lengths[real])
        sentences = self.word_pool(self.reader(words, spoken)[0], spoken, need_weights=False).context[:, 0]
        h, _ = self.sentence_reader(*_regroup(self.dropout(sentences), real.sum(1)))
        return self.head(self.dropout(self.sentence_pool(h, real, need_weights=False).context[:, 0])), 0.0


def _regroup(steps: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Steps (N, D) as padded rows of those lengths, and their mask."""
    mask = torch.arange(int(lengths.max()), device=steps.device) < lengths[:, None]
    return steps.new_zeros(*mask.shape, steps.shape[1]).index_put((mask,), steps), mask
