"""Wavelet denoising of short runs of days."""

import numpy as np

NORMAL_MEDIAN_SIZE = 0.6745  # the median of |x| for a standard normal x


def denoise(runs: np.ndarray, levels: int = 2) -> np.ndarray:
    """Shrink the Haar details of each run, which lies along the last axis, toward zero.

        coarse, detail = (even + odd) / √2, (even - odd) / √2, repeated on the coarse part
        detail <- sign(detail) * max(|detail| - t, 0),  t = median|finest details| / 0.6745 * √(2 ln T)

    Each run sets its own threshold, so a run of past days is denoised from past days alone.

    Shapes: (..., T) -> (..., T), where T is a multiple of 2^levels.
    """
    length = runs.shape[-1]
    if levels < 1 or length % 2**levels:
        raise ValueError(f"Got runs of {length} and {levels=}. Give 1 or more levels that each halve a run.")
    coarse, details = runs, []
    for _ in range(levels):
        even, odd = coarse[..., ::2], coarse[..., 1::2]
        coarse = (even + odd) / np.sqrt(2)
        details.append((even - odd) / np.sqrt(2))
    noise = np.median(np.abs(details[0]), -1, keepdims=True) / NORMAL_MEDIAN_SIZE
    threshold = noise * np.sqrt(2 * np.log(length))
    for detail in reversed(details):
        kept = np.sign(detail) * np.maximum(np.abs(detail) - threshold, 0)
        pairs = np.stack([coarse + kept, coarse - kept], -1) / np.sqrt(2)
        coarse = pairs.reshape(*runs.shape[:-1], 2 * detail.shape[-1])
    return coarse
