"""Counting baselines. Each gives −log p of every word of a stream, after learning from another."""

import numpy as np

from sequence.vocabulary import END

DISCOUNT = 0.8


def unigram(learned: np.ndarray, stream: np.ndarray, words: int) -> np.ndarray:
    """Each of the `words` counts once more than it was seen."""
    return -np.log((np.bincount(learned, minlength=words)[stream] + 1) / (len(learned) + words))


def trigram(learned: np.ndarray, stream: np.ndarray, words: int) -> np.ndarray:
    """Interpolated Kneser-Ney, down to a uniform chance.

        p(w | h) = (max(c(hw) − D, 0) + D · N(h·) · p(w | h less its first word)) / c(h·)

    Below the top order, c counts the different words that come before, and not the uses.
    """
    seen, asked = _trigrams(learned, words), _trigrams(stream, words)
    orders = []
    for order in (3, 2, 1):
        grams, counts = np.unique(seen % words**order, return_counts=True)
        orders.append((order, grams, counts))
        seen = grams
    chances = np.full(len(stream), 1 / words)
    for order, grams, counts in reversed(orders):
        histories, first, kinds = np.unique(grams // words, return_index=True, return_counts=True)
        own = asked % words**order
        total = _looked_up(histories, np.add.reduceat(counts, first), own // words)
        spared = DISCOUNT * _looked_up(histories, kinds, own // words) * chances
        kept = (_looked_up(grams, counts, own) - DISCOUNT).clip(0)
        chances = np.where(total > 0, (kept + spared) / total.clip(1), chances)
    return -np.log(chances)


def _trigrams(stream: np.ndarray, words: int) -> np.ndarray:
    """Each as one number, which needs fewer than 2²¹ words."""
    whole = np.concatenate([[END, END], stream]).astype(np.int64)
    return (whole[:-2] * words + whole[1:-1]) * words + whole[2:]


def _looked_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return values[places] * (keys[places] == wanted)
