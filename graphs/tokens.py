"""Text to words, by an NLTK tokeniser that needs no download."""

from functools import cache
from typing import Any

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # scripts without spaces give a word for each character
_LETTER = rf"[^\W{_UNSPACED}]"


@cache
def _tokenizer() -> Any:
    from nltk.tokenize import RegexpTokenizer  # late, so that graphs made elsewhere can train without NLTK

    return RegexpTokenizer(rf"(?i){_LETTER}+?(?=n['’]t\b)|n['’]t\b|{_LETTER}+|\S")


def tokenize(text: str) -> list[str]:
    """Lower-case words and single signs. "Didn't" gives "did" and "n't"."""
    return [token.lower().replace("’", "'") for token in _tokenizer().tokenize(text)]


def spans(text: str) -> list[tuple[int, int]]:
    """Where each word of `tokenize` starts and ends in `text`."""
    return list(_tokenizer().span_tokenize(text))
