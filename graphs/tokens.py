"""Text to words, by an NLTK tokeniser that needs no download."""

from nltk.tokenize import RegexpTokenizer

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # scripts without spaces give a word for each character
_LETTER = rf"[^\W{_UNSPACED}]"
_TOKENIZER = RegexpTokenizer(rf"(?i){_LETTER}+?(?=n['’]t\b)|n['’]t\b|{_LETTER}+|\S")


def tokenize(text: str) -> list[str]:
    """Lower-case words and single signs. "Didn't" gives "did" and "n't"."""
    return [token.lower().replace("’", "'") for token in _TOKENIZER.tokenize(text)]


def spans(text: str) -> list[tuple[int, int]]:
    """Where each word of `tokenize` starts and ends in `text`."""
    return list(_TOKENIZER.span_tokenize(text))
