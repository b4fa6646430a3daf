"""Batches for BERT's pretraining. Each is a function of the seed and the step."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from seqjax.data.documents import Documents, has_both_kinds
from seqjax.data.packed import Packed
from seqjax.data.vocabulary import EOS_ID, FIRST_WORD, Vocabulary
from seqjax.data.wordpiece import CLS, MASK, SPECIAL

PICKED, MASKED, REPLACED = 0.15, 0.8, 0.1


class MaskedBatch(NamedTuple):
    """An example in each row.

    Attributes:
      picks: [B, E], the columns that are scored.
      targets: [B, E], the tokens that stood there.
      weights: [B, E], 0 for a pick that only fills the shape.
      is_random: [B], 1 if the second text does not follow the first.
    """

    text: Packed
    picks: Any
    targets: Any
    weights: Any
    is_random: Any


def ordinary(vocabulary: Vocabulary) -> np.ndarray:
    """[V]: whether a token is part of a text, and no marker."""
    found = np.arange(len(vocabulary)) >= FIRST_WORD
    found[[vocabulary.id_of(name) for name in SPECIAL]] = False
    return found


@dataclasses.dataclass(frozen=True)
class MaskedBatcher:
    """Rows of `[CLS] A [SEP] B [SEP]`, or without `pairs` of `[CLS] B [SEP]`, masked afresh.

    A ends with a sentence. Half the time B starts with the next, and otherwise with a sentence of
    another document. Both are cut at their outer ends to fit.

    Attributes:
      others: where those other documents are, if `documents` has a single one.
    """

    documents: Documents
    others: Documents
    vocabulary: Vocabulary
    batch_size: int
    seq_len: int
    pairs: bool

    @property
    def steps_per_epoch(self) -> int:
        """As many tokens as the text has, if no row were padded."""
        return math.ceil(len(self.documents.ids) / (self.batch_size * self.seq_len))

    def __call__(self, steps: np.ndarray, seed: int) -> MaskedBatch:
        batches = (self.draw(np.random.default_rng([seed, step])) for step in steps)
        return jax.tree.map(lambda *each: np.stack(each), *batches)

    def draw(self, rng: np.random.Generator) -> MaskedBatch:
        ids_BT, lengths_B1, is_random_B = self._rows(rng)
        columns_T, is_ordinary_V = np.arange(self.seq_len), ordinary(self.vocabulary)
        candidates_BT = is_ordinary_V[ids_BT]
        most, rows_B1 = math.ceil(PICKED * self.seq_len), np.arange(len(ids_BT))[:, None]
        picks_BE = np.argsort(rng.random(ids_BT.shape) - candidates_BT, axis=1)[:, :most]
        counts_B1 = np.floor(
            PICKED * candidates_BT.sum(1, keepdims=True) + rng.random(rows_B1.shape)
        )
        targets_BE, picked_BE = ids_BT[rows_B1, picks_BE], np.arange(most) < counts_B1
        chance_BE = np.where(picked_BE, rng.random(picked_BE.shape), 1)
        stand_ins = (
            self.vocabulary.ids[MASK],
            rng.choice(np.flatnonzero(is_ordinary_V), chance_BE.shape),
        )
        ids_BT[rows_B1, picks_BE] = np.select(
            [chance_BE < MASKED, chance_BE < MASKED + REPLACED], stand_ins, targets_BE
        )
        real_BT = columns_T < lengths_B1
        text = (ids_BT, real_BT, columns_T * real_BT, (lengths_B1 - 1 - columns_T) * real_BT)
        return MaskedBatch(
            Packed(*np.array(text, np.int32)),
            picks_BE.astype(np.int32),
            targets_BE.astype(np.int32),
            picked_BE.astype(np.float32),
            is_random_B.astype(np.int32),
        )

    def _rows(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        documents, size, room = self.documents, self.batch_size, self.seq_len - 2 - self.pairs
        is_random_B = rng.random(size) < 0.5 * self.pairs
        if self.pairs:
            sentences_B = rng.choice(documents.followers, size)
            a_BT, a_B = documents.before(sentences_B, room)
            b_BT, b_B = documents.after(sentences_B, room)
            other_BT, other_B = self._elsewhere(sentences_B, room, rng)
            b_BT = np.where(is_random_B[:, None], other_BT, b_BT)
            b_B = np.where(is_random_B, other_B, b_B)
            a_B = np.minimum(
                a_B, np.maximum(rng.integers(room // 4 + 1, room - room // 4, size), room - b_B)
            )
        else:
            b_BT, b_B = documents.anywhere(size, room, rng)
            a_BT, a_B = b_BT, np.zeros(size, int)
        a_B1 = a_B[:, None]
        b_B1 = np.minimum(b_B, room - a_B)[:, None]
        columns_T = np.arange(self.seq_len)
        in_b_BT = columns_T - a_B1 - 1 - self.pairs
        parts = [
            np.take_along_axis(x, np.clip(at, 0, room - 1), 1)
            for x, at in ((a_BT, a_B1 - columns_T), (b_BT, in_b_BT))
        ]
        ids_BT = np.select(
            [columns_T == 0, columns_T <= a_B1, (in_b_BT >= 0) & (in_b_BT < b_B1)],
            [self.vocabulary.ids[CLS], *parts],
            EOS_ID,
        )
        return ids_BT, a_B1 + b_B1 + 2 + self.pairs, is_random_B

    def _elsewhere(
        self, sentences_B: np.ndarray, room: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Text from another document. It too starts at a follower, which so betrays nothing."""
        own = self.documents
        if not has_both_kinds(own):
            return self.others.after(rng.choice(self.others.followers, len(sentences_B)), room)
        edges = (own.firsts, own.stops)
        first_B, stop_B = (
            np.searchsorted(own.followers, np.searchsorted(own.starts, x[own.owners[sentences_B]]))
            for x in edges
        )
        drawn_B = rng.integers(len(own.followers) - (stop_B - first_B))
        return own.after(own.followers[drawn_B + (drawn_B >= first_B) * (stop_B - first_B)], room)
