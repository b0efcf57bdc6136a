"""Word vectors from a transformer encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

MOST_PIECES = 16  # of one word
WORDS_AT_ONCE = 256


@torch.no_grad()
def encode_words(encoder: Any, tokenizer: Any, words: Sequence[str]) -> np.ndarray:
    """Two vectors for each word alone, from a Hugging Face encoder: (len(words), 2, hidden size).

    The first is the mean of its outputs, which know the word's topic. The second is the mean of the
    input embeddings of the word's own pieces, which keep more of its sentiment.
    """
    encoded = tokenizer(list(words), truncation=True, max_length=MOST_PIECES, return_special_tokens_mask=True)
    pieces, special = encoded["input_ids"], encoded["special_tokens_mask"]
    lengths = np.array([len(ids) for ids in pieces])
    vectors = np.zeros((len(words), 2, encoder.config.hidden_size), np.float32)
    for length in np.unique(lengths[lengths > 0]):  # equal lengths need no padding
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, -(-len(alike) // WORDS_AT_ONCE)):
            ids = torch.tensor([pieces[word] for word in batch], device=encoder.device)
            own = 1 - torch.tensor([special[word] for word in batch], device=encoder.device)[..., None]
            inputs = (encoder.get_input_embeddings()(ids) * own).sum(1) / own.sum(1).clamp(min=1)
            vectors[batch, 0] = encoder(input_ids=ids).last_hidden_state.float().mean(1).cpu().numpy()
            vectors[batch, 1, : inputs.shape[1]] = inputs.float().cpu().numpy()  # some encoders' are narrower
    return vectors


def standardise(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Vectors less `centre`, each scaled to a mean square of 1. Zeros mark an unknown word, and stay zero."""
    centred = (vectors - centre).astype(np.float32) * vectors.any(-1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(-1, keepdims=True)).clip(1e-6)
