"""Many short sequences in one array."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from seqjax.data.vocabulary import EOS_ID


@dataclasses.dataclass(frozen=True)
class Ragged:
    """Sequence i is `values[offsets[i] : offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, values: Any, lengths: Any) -> "Ragged":
        return cls(np.asarray(values, np.int32), np.append(0, np.cumsum(lengths, dtype=np.int64)))

    @classmethod
    def singles(cls, values: Any) -> "Ragged":
        """A sequence of one for each value."""
        return cls(np.asarray(values, np.int32), np.arange(len(values) + 1))

    @classmethod
    def lines(cls, ids: np.ndarray) -> "Ragged":
        """Each line of a text, with its `<eos>`."""
        return cls(ids, np.append(0, np.flatnonzero(ids == EOS_ID) + 1))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        edges = self.offsets.tolist()
        return (self.values[start:stop] for start, stop in itertools.pairwise(edges))

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """For each value, its sequence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @functools.cached_property
    def places(self) -> np.ndarray:
        """For each value, its place in its sequence."""
        return np.arange(self.offsets[-1]) - np.repeat(self.offsets[:-1], self.lengths)

    def take(self, indices: Any, most: Any = None) -> "Ragged":
        """These sequences, each cut after `most` values."""
        lengths = self.lengths[indices] if most is None else np.minimum(self.lengths[indices], most)
        shape = Ragged.of((), lengths)
        return shape.holding(self.values[self.offsets[:-1][indices][shape.owners] + shape.places])

    def holding(self, values: Any) -> "Ragged":
        """Sequences of the same lengths, with other values."""
        return Ragged(np.asarray(values, np.int32), self.offsets)

    def joined(self, *others: "Ragged | int") -> "Ragged":
        """Each sequence, followed by that of each of the others, or by a single value."""
        parts = [
            self,
            *(Ragged.singles([x] * len(self)) if isinstance(x, int) else x for x in others),
        ]
        order = np.argsort(np.concatenate([part.owners for part in parts]), kind="stable")
        values = np.concatenate([part.values for part in parts])[order]
        return Ragged.of(values, sum(part.lengths for part in parts))
