"""Word vectors from a transformer encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

MOST_PIECES = 16  # of one word
WORDS_AT_ONCE = 256


@torch.no_grad()
def encode_words(encoder: Any, tokenizer: Any, words: Sequence[str]) -> np.ndarray:
    """The mean of a Hugging Face encoder's outputs for each word alone: (len(words), hidden size)."""
    pieces = tokenizer(list(words), truncation=True, max_length=MOST_PIECES)["input_ids"]
    lengths = np.array([len(ids) for ids in pieces])
    vectors = np.zeros((len(words), encoder.config.hidden_size), np.float32)
    for length in np.unique(lengths[lengths > 0]):  # equal lengths need no padding
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, -(-len(alike) // WORDS_AT_ONCE)):
            ids = torch.tensor([pieces[word] for word in batch], device=encoder.device)
            vectors[batch] = encoder(input_ids=ids).last_hidden_state.mean(1).float().cpu().numpy()
    return vectors


def standardise(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Vectors less `centre`, each scaled to a mean square of 1. Zeros mark an unknown word, and stay zero."""
    centred = (vectors - centre).astype(np.float32) * vectors.any(1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(1, keepdims=True)).clip(1e-6)
