"""The shape of an AGGNN."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class AGGNNConfig:
    width: int = 96  # features of a node inside the network
    layers: int = 2  # stacked one on another
    attention_gate: bool = True  # false leaves a plain gated graph layer
    pooling: Literal["local", "global", "none"] = "local"
    pooling_ratio: float = 0.5  # share of a document's nodes that TextPool keeps
    pool_every_layer: bool = False  # the book pools after each layer; otherwise after the last alone
    rescale_global: bool = True  # multiply global scores by the number of nodes
    readout_norm: bool = True  # a layer norm before the classifier
    dropout: float = 0.6  # of the input features

    def __post_init__(self) -> None:
        if self.width < 1 or self.layers < 1:
            raise ValueError(f"Got width={self.width}, layers={self.layers}. Both must be at least 1.")
        if self.pooling not in ("local", "global", "none"):
            raise ValueError(f"Got pooling={self.pooling!r}. Choose local, global or none.")
        if not 0 < self.pooling_ratio <= 1:
            raise ValueError(f"Got pooling_ratio={self.pooling_ratio}. Choose a share above 0, up to 1.")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"Got dropout={self.dropout}. Choose a share from 0 to below 1.")
