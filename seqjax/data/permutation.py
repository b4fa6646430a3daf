"""A pseudorandom permutation that is not stored, with identical results in NumPy and in JAX."""

from typing import Any

import numpy as np

type Array = Any
"""A NumPy or a JAX array."""

_ROUND_COUNT = 12
_GOLDEN_SECTION = (3 - 5**0.5) / 2


def derive_permutation_key(seed: int, epoch: int) -> np.ndarray:
    """Returns the key that selects an epoch's permutation."""
    return np.random.SeedSequence([seed, epoch]).generate_state(2 * _ROUND_COUNT).reshape(-1, 2)


def permute_indices(key: Array, indices: Array, size: int) -> Array:
    """Applies a permutation of [0, size) to `indices`.

    Each round permutes the indices below the largest power of two that is at most `size`, and then
    rotates the range. Unlike cycle walking, this takes a fixed number of rounds.

    Args:
      key: the result of `derive_permutation_key`.
      indices: integers in [0, size).
      size: at most 2^31.

    Returns:
      int32 indices, of the same shape.
    """
    xp, bit_count = indices.__array_namespace__(), size.bit_length() - 1
    mask, rotation = np.uint32(2**bit_count - 1), np.uint32(round(size * _GOLDEN_SECTION))
    indices = indices.astype(np.uint32)
    for increment, multiplier in key:
        mixed = (indices * (multiplier | 1) + increment) & mask
        mixed ^= mixed >> (bit_count // 2 + 1)
        indices = (xp.where(indices <= mask, mixed, indices) + rotation) % np.uint32(size)
    return indices.astype(np.int32)
