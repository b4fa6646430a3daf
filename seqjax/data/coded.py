"""Many tokens as their distinct ones and indices, so that slow work meets each only once."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqjax.data.ragged import Ragged

_REMEMBERED = 2**18

Pieces = Sequence[int]
Cut = Callable[[list[str]], Iterable[Pieces]]


class Coded(NamedTuple):
    """The tokens `words[indices]`."""

    words: list[str]
    indices: np.ndarray

    def tolist(self) -> list[str]:
        return [self.words[index] for index in self.indices.tolist()]

    def numbered(self, number: Callable[[str], int]) -> np.ndarray:
        """The tokens as int32. Each distinct one is looked up once."""
        return np.fromiter(map(number, self.words), np.int32, len(self.words))[self.indices]


class Speller:
    """Cuts words into pieces, and remembers them for a text's later blocks.

    Args:
      cut: gives the pieces of each of some words.
      whole: the pieces of words that are not to be cut.
    """

    def __init__(self, cut: Cut, whole: dict[str, Pieces]) -> None:
        self._cut, self._whole, self._known = cut, whole, dict(whole)

    def __call__(self, text: Coded) -> np.ndarray:
        known = self._known = self._known if len(self._known) < _REMEMBERED else dict(self._whole)
        new = [word for word in text.words if word not in known]
        known.update(zip(new, map(tuple, self._cut(new)), strict=True))
        pieces = list(map(known.__getitem__, text.words))
        flat = list(itertools.chain.from_iterable(pieces))
        return Ragged.of(flat, list(map(len, pieces))).take(text.indices).values


def coded(tokens: pa.Array) -> Coded:
    """Words are numbered as they come."""
    found = tokens.dictionary_encode()
    return Coded(found.dictionary.to_pylist(), found.indices.to_numpy())


def split_at(text: str, mark: str) -> pa.Array:
    return pc.split_pattern(pa.array([text], pa.large_string()), mark).flatten()
