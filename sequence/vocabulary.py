"""Texts as numbers, and back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

Tokens = Literal["words", "spaces", "characters"]
PAD, UNKNOWN, END = range(3)  # END also stands before a text's first word
RESERVED = 3
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e"  # \w omits these
_PATTERNS = {"words": rf" ?(?:(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\S)", "spaces": r" \S+", "characters": r" ?\S"}


def pieces(text: str, tokens: Tokens = "words") -> list[str]:
    """Each piece keeps the space before it, so joining them gives the text again, but for its spacing."""
    return re.findall(_PATTERNS[tokens], " " + " ".join(text.split()))


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]  # numbered from RESERVED

    @classmethod
    def of(cls, texts: Iterable[Iterable[str]], min_count: int, most: int) -> Self:
        counts = Counter(word for text in texts for word in text)
        return cls([word for word, count in counts.most_common(most) if count >= min_count])

    def __len__(self) -> int:
        return RESERVED + len(self.words)

    @property
    def numbered(self) -> list[int | str]:
        """What each number stands for."""
        return [*range(RESERVED), *self.words]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, RESERVED)}

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._numbers.get(word, UNKNOWN) for word in words]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.words[number - RESERVED] if number >= RESERVED else "" for number in numbers]


def padded(rows: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
    """(rows, the longest), filled with PAD."""
    batch = np.full((len(rows), max(map(len, rows))), PAD)
    for row, own in zip(batch, rows, strict=True):
        row[: len(own)] = own
    return batch


def by_length(lengths: Sequence[int] | np.ndarray, budget: int) -> list[np.ndarray]:
    """The places of rows, in batches of like lengths that hold about `budget` steps with their padding."""
    batches, order, start = [], np.argsort(lengths, kind="stable")[::-1].copy(), 0
    while start < len(order):
        batches.append(order[start : start + max(budget // max(lengths[order[start]], 1), 1)])
        start += len(batches[-1])
    return batches
