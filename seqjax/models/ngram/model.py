"""Scoring text with an n-gram model, and storing one as arrays."""

import dataclasses
import functools
import json
from collections.abc import Mapping

import numpy as np

from seqjax import threads
from seqjax.data.vocabulary import EOS_ID
from seqjax.errors import InputError
from seqjax.models.ngram.sampling import Sampler
from seqjax.models.ngram.trie import Level, ranges, unpack, walk


def checked_ids(ids: np.ndarray, num_words: int) -> np.ndarray:
    """The ids as a plain array, if all are in the vocabulary."""
    ids = np.asarray(ids)
    if ids.size and not 0 <= ids.min() <= ids.max() < num_words:
        raise InputError(f"ids from {ids.min()} to {ids.max()} do not fit {num_words:,} words")
    return ids.astype(np.int32, copy=False)


@dataclasses.dataclass(eq=False, repr=False)
class NGramModel:
    """A back-off model, however it was smoothed. All logarithms are natural.

    A row of `contexts` holds the preceding ids, the most recent last. An `EOS_ID` in it starts the
    line, and hides what comes before. Only the last `order - 1` columns count, and with fewer a
    lower order answers.

    Attributes:
      levels: the n-grams of each order, from 1 up.
      normalised: whether each distribution sums to 1. If not, scores give no perplexity.
      notes: sentences for the user, on anything unusual that was done to get the model.
      fitted: the discounts or weights that were estimated.
      zipf: rows of (rank, count) for the 1- to 3-grams of the training text, if that is known.
    """

    levels: list[Level]
    normalised: bool = True
    notes: list[str] = dataclasses.field(default_factory=list)
    fitted: dict[str, float] = dataclasses.field(default_factory=dict)
    zipf: list[np.ndarray] = dataclasses.field(default_factory=list)

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def num_words(self) -> int:
        return len(self.levels[0].keys)

    @property
    def figures(self) -> dict[str, float]:
        """The number of n-grams of each order, and what was fitted."""
        sizes = {f"ngrams/{n}": len(level.keys) for n, level in enumerate(self.levels, 1)}
        return {**sizes, **self.fitted}

    def score(self, ids: np.ndarray) -> np.ndarray:
        """The float64 log-probability of each token of a text, which starts a line."""
        text = np.insert(checked_ids(ids, self.num_words), 0, EOS_ID)
        # In a larger block, more searches share their way through a level.
        size = int(np.clip(len(text) // (2 * threads.WORKERS), threads.BLOCK, 8 * threads.BLOCK))

        def score_block(start: int) -> np.ndarray:
            history = min(start, self.order - 1)
            block = text[start - history : start + size]
            scores = np.zeros(len(block))
            for level, found in zip(self.levels, walk(self.levels, block), strict=True):
                scores = level.score(*found, scores)
            return scores[history:]

        return np.concatenate(threads.parallel(score_block, range(0, len(text), size)))[1:]

    def log_probs(self, contexts: np.ndarray) -> np.ndarray:
        """The float64 log-probability of every word after each context: [B, V]."""
        nodes_OB = self._nodes(contexts)
        backoffs_OB = np.array([x.backoff(at) for x, at in zip(self.levels, nodes_OB, strict=True)])
        # What a word pays that is last found at each order: the back-offs of all the higher ones.
        paid_OB = np.cumsum([np.zeros(len(contexts)), *backoffs_OB[:0:-1]], axis=0)[::-1]
        scores_BV = self.levels[0].log_probs + paid_OB[0, :, None]
        for level, nodes, paid_B in zip(self.levels[1:], nodes_OB[1:], paid_OB[1:], strict=True):
            starts, stops = level.children(nodes)
            rows = np.repeat(np.arange(len(nodes)), stops - starts)
            children = ranges(starts, stops - starts)
            words = unpack(level.keys[children])[1]
            scores_BV[rows, words] = level.log_probs[children] + paid_B[rows]
        return scores_BV

    def sample(
        self, contexts: np.ndarray, num_samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Independent draws after each context: int32 ids and float64 log-probabilities, [N, K].

        The first call builds tables, of 8 bytes an n-gram.
        """
        if not self.normalised:
            raise InputError("this n-gram model does not sum to 1, so it cannot be a proposal")
        return self._sampler(self._nodes(contexts), num_samples, rng)

    @functools.cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.levels)

    def _nodes(self, contexts: np.ndarray) -> np.ndarray:
        """The node of each context's last 0, 1, 2, ... words: [order, B]."""
        contexts = checked_ids(contexts, self.num_words)
        width = min(contexts.shape[1], self.order - 1)
        nodes = np.full((self.order, len(contexts)), -1)
        nodes[0] = 0
        if width:
            for n, (_, found) in enumerate(walk(self.levels[:width], contexts[:, -width:].ravel())):
                nodes[n + 1] = found[width - 1 :: width]
        return nodes

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The whole model, not copied. Each name suits a file, and each array `np.save`."""
        about = [self.order, len(self.zipf), self.normalised, self.notes, self.fitted]
        arrays = {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)}
        for n, level in enumerate(self.levels, 1):
            arrays |= {f"{name}_{n}": array for name, array in level._asdict().items()}
        return arrays | {f"zipf_{n}": curve for n, curve in enumerate(self.zipf, 1)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "NGramModel":
        """The inverse of `to_arrays`. Memory-mapped arrays stay mapped."""
        order, curves, normalised, notes, fitted = json.loads(arrays["about"].tobytes())
        levels = [
            Level(*(np.asarray(arrays[f"{name}_{n}"]) for name in Level._fields))
            for n in range(1, order + 1)
        ]
        zipf = [np.asarray(arrays[f"zipf_{n}"]) for n in range(1, curves + 1)]
        return cls(levels, normalised, notes, fitted, zipf)
