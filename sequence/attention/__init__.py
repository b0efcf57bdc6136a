"""Attention as a score and a distribution, and the forms that are built on it.

Source: Zhong and Sun, eds., Attention Augmented Learning Machines, 2023, chapter 1. A mask is True at
the keys that may be read. Axes are B batch, Q queries, T keys and D width.
"""

from sequence.attention.coattention import AlternatingCoAttention, ParallelCoAttention
from sequence.attention.core import Attended, Attention
from sequence.attention.distributions import DISTRIBUTIONS, reinforce
from sequence.attention.local import LocalAttention
from sequence.attention.memory import MultiHopMemory
from sequence.attention.multihead import MultiHeadAttention
from sequence.attention.pooling import MultiDimensionalPooling, QueryPooling
from sequence.attention.scores import SCORES

__all__ = [
    "DISTRIBUTIONS",
    "SCORES",
    "AlternatingCoAttention",
    "Attended",
    "Attention",
    "LocalAttention",
    "MultiDimensionalPooling",
    "MultiHeadAttention",
    "MultiHopMemory",
    "ParallelCoAttention",
    "QueryPooling",
    "reinforce",
]
