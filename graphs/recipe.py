"""Which of a text's words become nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from graphs.documents import DocumentGraphs
from graphs.tokens import tokenize


@dataclass(frozen=True, kw_only=True)
class Recipe:
    window: int
    max_words: int  # of a document, after the others are dropped
    stop_words: frozenset[str] = frozenset()
    only: frozenset[str] | None = None  # if given, every other word is dropped

    def words(self, text: str) -> list[str]:
        wanted = (word for word in tokenize(text) if word not in self.stop_words)
        if self.only is not None:
            wanted = (word for word in wanted if word in self.only)
        return list(islice(wanted, self.max_words))

    def graphs(self, texts: Iterable[str]) -> DocumentGraphs:
        return DocumentGraphs.build([self.words(text) for text in texts], self.window)

    def to_json(self) -> dict[str, object]:
        return {
            name: sorted(value) if isinstance(value, frozenset) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_json(cls, values: dict) -> "Recipe":
        sets: dict[str, Any] = {
            name: frozenset(value) for name, value in values.items() if isinstance(value, list)
        }
        return cls(**values | sets)
