"""What the classifiers have in common."""

from torch import Tensor, nn

from sequence.cells.named import Reader
from sequence.config import CellName, ClassifierConfig


class SequenceClassifier(nn.Module):
    """x (B, T, `config.embedding`), mask and parts (B, T) -> logits (B, classes), and a term for the loss.

    `parts` numbers the steps: by sentence, or with 1 in the aspect. Every row needs a step.
    """

    def __init__(self, cell: CellName, config: ClassifierConfig, input_size: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.dropout)
        self.reader = Reader(
            cell, input_size, config.width, config.layers, config.bidirectional, config.dropout
        )

    def forward(self, x: Tensor, mask: Tensor, parts: Tensor) -> tuple[Tensor, Tensor | float]:
        raise NotImplementedError
