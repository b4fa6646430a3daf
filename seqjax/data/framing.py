"""From texts and words to what an encoder reads."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from seqjax.data.ragged import Ragged
from seqjax.data.vocabulary import EOS_ID, UNK_ID, numbered

Encode = Callable[[Sequence[str]], Ragged]
"""Such as `Codec.encode`."""


class Framed(NamedTuple):
    """Sequences of ids, the places in each that get a label, and how many inputs were too long."""

    ids: Ragged
    places: Ragged
    too_long: int


def frame_texts(encode: Encode, opener: int, inputs: Sequence[Sequence[str]], limit: int) -> Framed:
    """The opener, and each text with its `<eos>`. Of a pair, the longer is truncated first."""
    texts = [encode(side) for side in zip(*inputs, strict=True)]
    lengths, room = [text.lengths - 1 for text in texts], limit - 1 - len(texts)
    first = np.minimum(lengths[0], np.maximum(room - sum(lengths[1:]), (room + 1) // 2))
    ids = Ragged.singles([opener] * len(inputs))
    for text, length, most in zip(texts, lengths, (first, room - first), strict=False):
        ids = ids.joined(text.take(slice(None), np.minimum(length, most)), EOS_ID)
    return Framed(ids, Ragged.singles([0] * len(inputs)), int(np.sum(sum(lengths) > room)))


def frame_words(
    encode: Encode, opener: int, sentences: Sequence[Sequence[str]], limit: int, last: bool = False
) -> Framed:
    """A word's place is that of its first token, or its `last`. Long sentences go in parts."""
    words_N, distinct = numbered(itertools.chain.from_iterable(sentences))
    spelt, room = encode(distinct), limit - 2
    pieces = spelt.take(words_N, np.clip(spelt.lengths[words_N] - 1, 1, room))
    values = np.where(pieces.values == EOS_ID, UNK_ID, pieces.values)  # A word that gave no token.
    edges = np.cumsum([0, *map(len, sentences)])
    long = np.flatnonzero(np.diff(pieces.offsets[edges]) > room)
    cuts = []
    for start, stop in zip(edges[long], edges[long + 1], strict=True):
        while (left := pieces.offsets[stop] - pieces.offsets[start]) > room:
            end = pieces.offsets[start] + np.ceil(left / np.ceil(left / room))
            start = max(start + 1, np.searchsorted(pieces.offsets, end, "right") - 1)
            cuts.append(start)
    parts = Ragged(np.zeros(0), np.union1d(edges, cuts).astype(int))
    starts = pieces.offsets[parts.offsets]
    places = (pieces.offsets[1:] if last else pieces.offsets[:-1] + 1) - starts[parts.owners]
    ids = Ragged.singles([opener] * len(parts)).joined(Ragged(values, starts), EOS_ID)
    return Framed(ids, parts.holding(places), len(long))
