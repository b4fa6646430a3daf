"""The words that a model knows."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from seqjax import files
from seqjax.errors import InputError

EOS, UNK = "<eos>", "<unk>"
EOS_ID, UNK_ID, FIRST_WORD = 0, 1, 2


class Vocabulary:
    """`<eos>`, `<unk>`, then words by falling count. `<unk>` counts all that it stands for."""

    def __init__(self, words: Sequence[str], counts: Sequence[int] | np.ndarray) -> None:
        self.words = list(words)
        self.counts = np.asarray(counts, np.int64)

    @classmethod
    def select(
        cls, words: Sequence[str], counts: np.ndarray, min_count: int, max_size: int
    ) -> "Vocabulary":
        """Keeps the frequent words of a list that starts with `<eos>` and `<unk>`.

        `max_size` includes those two, and 0 sets no limit. Of equal counts, the earlier word wins.
        """
        assert tuple(words[:2]) == (EOS, UNK)
        by_count = 2 + np.argsort(-counts[2:], kind="stable")
        kept = [EOS_ID, UNK_ID, *by_count[counts[by_count] >= min_count]][: max_size or None]
        kept_counts = counts[kept]
        kept_counts[UNK_ID] += counts.sum() - kept_counts.sum()
        return cls([words[index] for index in kept], kept_counts)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def unknown_rate(self) -> float:
        """The share of `<unk>` in the training text."""
        return float(self.counts[UNK_ID] / max(self.counts.sum(), 1))

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        """The id of each word."""
        return {word: index for index, word in enumerate(self.words)}

    def encode(self, tokens: Iterable[str]) -> np.ndarray:
        """The id of each token."""
        return np.fromiter(map(self.ids.get, tokens, itertools.repeat(UNK_ID)), np.int32)

    def id_of(self, token: str) -> int:
        return self.ids.get(token, UNK_ID)

    def save(self, path: Path) -> None:
        files.write_json(path, {"words": self.words, "counts": self.counts.tolist()})

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        try:
            return cls(**files.read_json(path))
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}") from None


def numbered(items: Iterable[str], first: Iterable[str] = ()) -> tuple[np.ndarray, list[str]]:
    """The number of each item, and the distinct ones in their order of arrival, after `first`."""
    items = list(items)
    numbers = {item: n for n, item in enumerate(dict.fromkeys([*first, *items]))}
    return np.fromiter(map(numbers.__getitem__, items), int, len(items)), list(numbers)


def ranks(frequencies: np.ndarray) -> np.ndarray:
    """Each word's place by frequency: 0 for the most frequent, ties in the order of ids."""
    return np.argsort(np.argsort(-frequencies, kind="stable")).astype(np.int32)
