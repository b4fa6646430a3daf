"""A counted hidden Markov model of tags, with Viterbi decoding."""

import collections
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from seqjax.data.ragged import Ragged
from seqjax.data.vocabulary import numbered

ADD_K, RARE, PRIOR = 0.1, 2, 0.5
"""Added to each transition's count; the most occurrences of a rare word; and the counts that each
word borrows from the rare words of its shape."""
_CELLS = 2**24


@dataclasses.dataclass(frozen=True)
class HMM:
    """The counts that the model follows from.

    Attributes:
      words: those seen in training.
      emissions: [words, tags].
      transitions: [tags + 1, tags + 1]. The last row is a sentence's start, and the last
        column its end.
    """

    words: Sequence[str]
    emissions: np.ndarray
    transitions: np.ndarray

    @classmethod
    def count(cls, tokens: Sequence[str], tags: Ragged, num_tags: int) -> "HMM":
        """`tokens` are the words of all the sentences, in the order of their tags."""
        tokens_N, words = numbered(tokens)
        emissions, transitions = np.zeros((len(words), num_tags)), np.zeros((num_tags + 1,) * 2)
        np.add.at(emissions, (tokens_N, tags.values), 1)
        closed = tags.joined(num_tags).values
        np.add.at(transitions, (np.roll(closed, 1), closed), 1)
        return cls(words, emissions, transitions)

    def tag(self, tokens: Sequence[str], sentences: Ragged) -> np.ndarray:
        """The likeliest tags of each sentence. Those of one length are decoded together."""
        smoothed = self.transitions + ADD_K
        log_transitions = np.log(smoothed / smoothed.sum(1, keepdims=True))
        (tokens_N, distinct), tags_N = numbered(tokens), np.zeros(len(tokens), int)
        log_emissions = np.log([self._emission(token) for token in distinct])
        for length in np.unique(sentences.lengths):
            at_BT = sentences.offsets[:-1][sentences.lengths == length, None] + np.arange(length)
            for some_BT in np.array_split(at_BT, 1 + len(at_BT) * smoothed.size // _CELLS):
                tags_N[some_BT] = viterbi(log_transitions, log_emissions[tokens_N[some_BT]])
        return tags_N

    def _emission(self, word: str) -> np.ndarray:
        """p(word | tag), up to a factor that is the same for all tags."""
        rows, by_shape, totals = self._tables
        shares = totals / totals.sum()
        for shape in _shapes(word):
            counts = by_shape.get(shape, 0) + shares
            shares = counts / counts.sum()
        return ((self.emissions[rows[word]] if word in rows else 0) + PRIOR * shares) / totals

    @functools.cached_property
    def _tables(self) -> tuple[dict[str, int], dict[str, np.ndarray], np.ndarray]:
        by_shape: dict[str, np.ndarray] = collections.defaultdict(
            lambda: np.zeros(self.emissions.shape[1])
        )
        for row in np.flatnonzero(self.emissions.sum(1) <= RARE).tolist():
            for shape in _shapes(self.words[row]):
                by_shape[shape] += self.emissions[row]
        return (
            {word: row for row, word in enumerate(self.words)},
            by_shape,
            self.emissions.sum(0) + ADD_K,
        )


def _shapes(word: str) -> list[str]:
    """Ever narrower classes of a word: its kind of characters, and then that with its ending."""
    kind = f"{word[:1].isupper():d}{any(map(str.isdigit, word)):d}{'-' in word:d}"
    return [kind, kind + word[-2:], f"{kind} {word[-3:]}"]


def viterbi(log_transitions: np.ndarray, log_emissions_BTK: np.ndarray) -> np.ndarray:
    """The likeliest path [B, T] through K tags. The transitions are laid out as `HMM`'s."""
    best_BK, earlier = log_transitions[-1, :-1] + log_emissions_BTK[:, 0], []
    for emissions_BK in log_emissions_BTK.swapaxes(0, 1)[1:]:
        scores_BKK = best_BK[:, :, None] + log_transitions[:-1, :-1]
        earlier.append(scores_BKK.argmax(1))
        best_BK = scores_BKK.max(1) + emissions_BK
    path = [(best_BK + log_transitions[:-1, -1]).argmax(1)]
    for earlier_BK in reversed(earlier):
        path.append(earlier_BK[np.arange(len(earlier_BK)), path[-1]])
    return np.stack(path[::-1], axis=1)
