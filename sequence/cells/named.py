"""The four cells by name, behind one way of calling them."""

from typing import Any

import torch
from torch import Tensor, nn

from sequence.cells.amlstm import AMLSTM, AMLSTMCell
from sequence.cells.rau import RAU, RAUCell
from sequence.cells.stack import State
from sequence.config import CellName

LAYERS: dict[str, Any] = {"rau": RAU, "am-lstm": AMLSTM, "lstm": nn.LSTM, "gru": nn.GRU}
CELLS: dict[str, Any] = {"rau": RAUCell, "am-lstm": AMLSTMCell, "lstm": nn.LSTMCell, "gru": nn.GRUCell}


class Stepper(nn.Module):
    """One step of any cell: x (B, D) and a state -> the next state, whose first part is the output."""

    def __init__(self, cell: CellName, input_size: int, width: int) -> None:
        super().__init__()
        self.cell, self.paired = CELLS[cell](input_size, width), cell.endswith("lstm")

    def start(self, h: Tensor) -> State:
        return (h, torch.zeros_like(h)) if self.paired else (h,)

    def forward(self, x: Tensor, state: State) -> State:
        return self.cell(x, state) if self.paired else (self.cell(x, state[0]),)


class Reader(nn.Module):
    """Layers of any cell over sequences that are padded at their ends, and have at least one step.

    Shapes: x (B, T, D), mask (B, T) -> outputs (B, T, `width`), and each direction's last (B, `width`).

    It turns rows round and does not pack them: on a CPU, PyTorch's own cells are much slower when packed.
    """

    def __init__(
        self, cell: CellName, input_size: int, hidden: int, layers: int, bidirectional: bool, dropout: float
    ) -> None:
        super().__init__()
        self.directions = 1 + bidirectional
        self.width, self.dropout = hidden * self.directions, nn.Dropout(dropout)
        self.passes = nn.ModuleList(
            LAYERS[cell](self.width if layer else input_size, hidden, batch_first=True)
            for layer in range(layers)
            for _ in range(self.directions)
        )

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        rows, ends = torch.arange(x.shape[0], device=x.device), mask.sum(1) - 1
        turned = rows[:, None], (ends[:, None] - torch.arange(x.shape[1], device=x.device)) % x.shape[1]
        for first in range(0, len(self.passes), self.directions):
            x = self.dropout(x) if first else x
            outputs = [self.passes[first](x)[0]]
            if self.directions == 2:
                outputs.append(self.passes[first + 1](x[turned])[0][turned])
            x = torch.cat(outputs, 2)
        return x, torch.cat([outputs[0][rows, ends], *(one[:, 0] for one in outputs[1:])], 1)
