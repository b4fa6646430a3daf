"""The order of an epoch, as a function of the seed and the step."""

import functools

import numpy as np


def shuffled(steps: np.ndarray, seed: int, shape: tuple[int, int]) -> np.ndarray:
    """The items of each step. An epoch, of shape [steps, items a step], has each number once."""
    places = (divmod(step, shape[0]) for step in steps.tolist())
    return np.stack([_order(shape, seed, epoch)[at] for epoch, at in places])


@functools.lru_cache(maxsize=16)
def _order(shape: tuple[int, int], seed: int, epoch: int) -> np.ndarray:
    items = np.arange(shape[0] * shape[1], dtype=np.int32)
    return np.random.default_rng([seed, epoch]).permutation(items).reshape(shape)
