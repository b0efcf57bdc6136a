"""Vectors for words and for whole texts, from a transformer encoder."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

MOST_PIECES, MOST_IN_CONTEXT = 16, 512  # of one word, and of one text
PIECES_AT_ONCE = 1_024
LONGEST_PIECE = 32  # characters; a text is cut by this before it is tokenised


@torch.no_grad()
def encode_words(encoder: Any, tokenizer: Any, words: Sequence[str]) -> np.ndarray:
    """Two vectors for each word alone, from a Hugging Face encoder: (len(words), 2, hidden size).

    The first is the mean of its outputs, which know the word's topic. The second is the mean of the
    input embeddings of the word's own pieces, which keep more of its sentiment.
    """
    encoded = tokenizer(list(words), truncation=True, max_length=MOST_PIECES, return_special_tokens_mask=True)
    pieces, special = encoded["input_ids"], encoded["special_tokens_mask"]
    vectors = np.zeros((len(words), 2, encoder.config.hidden_size), np.float32)
    for batch, ids, outputs in _outputs(encoder, pieces):
        own = 1 - torch.tensor([special[word] for word in batch], device=encoder.device)[..., None]
        inputs = (encoder.get_input_embeddings()(ids) * own).sum(1) / own.sum(1).clamp(min=1)
        vectors[batch, 0] = outputs.mean(1).cpu().numpy()
        vectors[batch, 1, : inputs.shape[1]] = inputs.float().cpu().numpy()  # some encoders' are narrower
    return vectors


def encode_texts(encoder: Any, tokenizer: Any, texts: Sequence[str], most_pieces: int) -> np.ndarray:
    """The mean of the encoder's outputs over each text's first pieces: (len(texts), hidden size)."""
    heads = [text.lstrip()[: most_pieces * LONGEST_PIECE] for text in texts]
    limit = min(most_pieces, tokenizer.model_max_length)
    pieces = list(map(tuple, tokenizer(heads, truncation=True, max_length=limit)["input_ids"]))
    places = {ids: place for place, ids in enumerate(dict.fromkeys(pieces))}  # equal openings are read once
    vectors = np.zeros((len(places), encoder.config.hidden_size), np.float32)
    for batch, _, outputs in _outputs(encoder, list(places)):
        vectors[batch] = outputs.mean(1).cpu().numpy()
    return vectors[[places[ids] for ids in pieces]]


@torch.no_grad()
def _outputs(
    encoder: Any, pieces: Sequence[Sequence[int]]
) -> Iterator[tuple[np.ndarray, torch.Tensor, torch.Tensor]]:
    """The places, ids and outputs of batches of equal length, which need no padding.

    A CPU that multiplies bfloat16 natively is over twice as fast in it.
    """
    lengths = np.array([len(ids) for ids in pieces])
    native = encoder.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    with torch.autocast("cpu", torch.bfloat16, enabled=native):
        for length in np.unique(lengths[lengths > 0]):
            alike = np.flatnonzero(lengths == length)
            for batch in np.array_split(alike, -(-len(alike) * length // PIECES_AT_ONCE)):
                ids = torch.tensor([pieces[at] for at in batch], device=encoder.device)
                yield batch, ids, encoder(input_ids=ids).last_hidden_state.float()


def standardise(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Vectors less `centre`, each scaled to a mean square of 1. Zeros mark an unknown word, and stay zero."""
    centred = (vectors - centre).astype(np.float32) * vectors.any(-1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(-1, keepdims=True)).clip(1e-6)


@torch.no_grad()
def encode_in_context(encoder: Any, tokenizer: Any, texts: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """For each text, the mean output over each word's pieces: (words, hidden size), in half precision.

    Words past the encoder's reach get zeros.
    """
    vectors = [np.zeros((len(words), encoder.config.hidden_size), np.float16) for words in texts]
    if not texts:
        return vectors
    limit = min(tokenizer.model_max_length, MOST_IN_CONTEXT)
    encoded = tokenizer(list(map(list, texts)), is_split_into_words=True, truncation=True, max_length=limit)
    for batch, _, outputs in _outputs(encoder, encoded["input_ids"]):
        for at, own in zip(batch, outputs.cpu().numpy(), strict=True):
            owners = np.array([-1 if word is None else word for word in encoded.word_ids(int(at))])
            share = owners == np.arange(len(vectors[at]))[:, None]
            vectors[at][:] = share @ own / share.sum(1, keepdims=True).clip(1)
    return vectors
