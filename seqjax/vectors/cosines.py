"""Lengths and directions, such that a zero vector has a cosine of 0 with everything."""

import numpy as np


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Euclidean lengths along the last axis, with 1 in place of 0."""
    squares = np.einsum("...d,...d->...", vectors, vectors)
    return np.sqrt(squares + (squares == 0))


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors at length 1. Zero stays zero."""
    return vectors / lengths(vectors)[..., None]
