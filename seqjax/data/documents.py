"""A corpus as documents of sentences."""

import dataclasses

import numpy as np

from seqjax import schema
from seqjax.data import cache
from seqjax.data.codec import Codec
from seqjax.data.corpus import Corpus, load_corpus
from seqjax.data.vocabulary import EOS_ID
from seqjax.data.wordpiece import CLS, MASK


def load_sentences(data: schema.Data, base: Codec | None = None) -> Corpus:
    """A corpus with a sentence a line, whose vocabulary has BERT's own tokens."""
    corpus = load_corpus(data, base, sentences=True)
    return dataclasses.replace(corpus, vocabulary=corpus.codec.with_words([CLS, MASK]).vocabulary)


class Documents:
    """The sentences of a split, by their places in `ids`.

    Attributes:
      starts, owners: each sentence's first token, and its document.
      firsts, stops: each document's first token, and the place after its last.
      followers: the sentences that are not the first of their document.
    """

    def __init__(self, ids: np.ndarray) -> None:
        found, at = [], 0
        for chunk in cache.chunks([ids]):
            found.append(at + np.flatnonzero(chunk == EOS_ID))
            at += len(chunk)
        ends = np.concatenate([*found, [len(ids)]])
        starts = np.append(0, ends[:-1] + 1)
        filled = ends > starts
        opens = (filled & ~np.append(False, filled[:-1]))[filled]
        self.ids, self.starts, self.owners = ids, starts[filled], np.cumsum(opens) - 1
        self.firsts, self.stops = self.starts[opens], ends[filled][np.roll(opens, -1)]
        self.followers = np.flatnonzero(~opens)

    def after(self, sentences_B: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `size` tokens from the start of each sentence on, in its document; and how many."""
        at_BW = self.starts[sentences_B, None] + np.arange(2 * size)
        return self._gather(at_BW, at_BW < self.stops[self.owners[sentences_B], None], size)

    def before(self, sentences_B: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for those before each sentence, the nearest first."""
        at_BW = self.starts[sentences_B, None] - 1 - np.arange(2 * size)
        return self._gather(at_BW, at_BW >= self.firsts[self.owners[sentences_B], None], size)

    def anywhere(
        self, rows: int, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same from the start of a random sentence, or from within a long one."""
        at_B = rng.integers(self.starts[0], self.stops[-1], size=rows)
        sentences_B = np.searchsorted(self.starts, at_B, "right") - 1
        starts_B, stops_B = self.starts[sentences_B], self.stops[self.owners[sentences_B]]
        at_B = np.where((at_B - starts_B > size // 2) & (at_B < stops_B), at_B, starts_B)
        at_BW = at_B[:, None] + np.arange(2 * size)
        return self._gather(at_BW, at_BW < stops_B[:, None], size)

    def _gather(
        self, at_BW: np.ndarray, inside_BW: np.ndarray, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        ids_BW = self.ids.take(at_BW, mode="clip")
        kept_BW = inside_BW & (ids_BW != EOS_ID)
        order_BT = np.argsort(~kept_BW, axis=1, kind="stable")[:, :size]
        return np.take_along_axis(ids_BW, order_BT, 1), np.minimum(kept_BW.sum(1), size)


def has_both_kinds(documents: Documents) -> bool:
    """Whether two documents or more have two sentences or more."""
    followers = documents.followers
    return len(followers) > 0 and documents.owners[followers[0]] != documents.owners[followers[-1]]
