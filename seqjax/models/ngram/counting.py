"""Counting the n-grams of every order, in the order of the trie.

The positions of the text are cut into groups by their first word. Each order then sorts each group
by itself, so the sorts are small, run side by side, and need no merge.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqjax import threads
from seqjax.data.vocabulary import EOS_ID
from seqjax.errors import InputError
from seqjax.models.ngram.trie import pack, unpack

_SORT_BITS = 64
_CURVE_POINTS = 300


class Counts(NamedTuple):
    """The distinct n-grams of one order.

    Attributes:
      keys: as in `trie.Level`.
      counts: how often each occurs.
      suffixes: the node, one order down, of each without its first word.
      line_starts: how many begin with `<s>`. They come first.
    """

    keys: np.ndarray
    counts: np.ndarray
    suffixes: np.ndarray
    line_starts: int


def count_ngrams(ids: np.ndarray, num_words: int, order: int) -> Iterator[Counts]:
    """The counts of each order from 1 up. A last line that has no `EOS_ID` is given one."""
    if not 0 < len(ids) < 2**31 - 2:
        raise InputError(f"an n-gram model needs from 1 to 2**31 tokens, not {len(ids):,}")
    ends = np.array([EOS_ID], np.int32)
    text = np.concatenate([ends, ids, ends[: int(ids[-1] != EOS_ID)]], dtype=np.int32)
    by_word = _by_word(text[:-1])
    word_starts = np.searchsorted(by_word, pack(np.arange(num_words + 1), 0))
    counts = np.diff(word_starts).astype(np.int32)
    yield Counts(np.arange(num_words, dtype=np.int64), counts, np.zeros_like(counts), 0)

    cuts = np.unique(word_starts[by_word[:: threads.BLOCK] >> 32])[1:]
    groups = threads.parallel(_Group, np.split(by_word, cuts))
    del by_word
    nodes_at, line_starts = text.copy(), 1
    for n in range(2, order + 1):
        keys, counts, suffixes = _next_order(groups, text[n - 1 :], nodes_at, num_words, n == order)
        line_starts = int(np.searchsorted(keys, pack(np.array(line_starts), 0)))
        yield Counts(keys, counts, suffixes, line_starts)


def zipf_curve(counts: np.ndarray) -> np.ndarray:
    """Rows of (rank, count), at a few hundred ranks that are evenly spread on a log axis."""
    at_least = np.cumsum(np.bincount(counts)[:0:-1])
    if not len(at_least):
        return np.zeros((0, 2), np.int64)
    ranks = np.unique(np.geomspace(1, at_least[-1], _CURVE_POINTS).round().astype(np.int64))
    return np.stack([ranks, len(at_least) - np.searchsorted(at_least, ranks)], axis=1)


def _by_word(text: np.ndarray) -> np.ndarray:
    """Every (word, position), packed and sorted."""
    packed = pack(text, np.arange(len(text), dtype=np.int32))
    half = len(packed) // 2
    packed.partition(half)
    threads.parallel(np.ndarray.sort, [packed[:half], packed[half:]])
    return packed


class _Group:
    """The positions where some words stand, sorted by the node of the n-gram that starts there."""

    def __init__(self, packed: np.ndarray) -> None:
        self.nodes, self.positions = (part.astype(np.int32) for part in unpack(packed))

    def extend(
        self, last_words: np.ndarray, nodes_at: np.ndarray, num_words: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Lengthens the n-grams by a word. Returns the distinct ones' keys, counts and suffixes."""
        bits = num_words.bit_length()
        local = (self.nodes - self.nodes[:1]).astype(np.int64) << bits
        local |= last_words.take(self.positions)
        local, order = _sort(local)
        self.positions = self.positions.take(order)
        self.first = np.ones(len(local), bool)
        np.not_equal(local[1:], local[:-1], out=self.first[1:])
        local &= (1 << bits) - 1
        self.continues = local != EOS_ID
        (starts,) = np.nonzero(self.first)
        return (
            pack(self.nodes.take(starts), local.take(starts)),
            np.diff(starts, append=len(local)).astype(np.int32),
            nodes_at[1:].take(self.positions.take(starts)),
        )

    def number(self, first_node: int, nodes_at: np.ndarray) -> None:
        """Gives the new n-grams their nodes, and drops those that end a line."""
        nodes = np.cumsum(self.first, dtype=np.int32)
        nodes += first_node - 1
        nodes_at[self.positions.astype(np.intp)] = nodes
        self.nodes, self.positions = nodes[self.continues], self.positions[self.continues]


def _next_order(
    groups: list[_Group], last_words: np.ndarray, nodes_at: np.ndarray, num_words: int, last: bool
) -> list[np.ndarray]:
    """Keys, counts and suffixes. `nodes_at`, the node that starts at each position, is updated."""
    parts = threads.parallel(lambda group: group.extend(last_words, nodes_at, num_words), groups)
    if not last:
        firsts = np.cumsum([0] + [len(keys) for keys, _, _ in parts[:-1]]).tolist()
        threads.parallel(lambda group, first: group.number(first, nodes_at), groups, firsts)
    return threads.parallel(np.concatenate, zip(*parts, strict=True))


def _sort(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted values and their old indices. Where both fit in 64 bits, `sort` beats `argsort`."""
    bits = len(values).bit_length()
    if int(values.max(initial=0)).bit_length() + bits > _SORT_BITS:
        order = np.argsort(values)
        return values[order], order
    both = values.view(np.uint64) << bits
    both |= np.arange(len(values), dtype=np.uint64)
    both.sort()
    return (both >> bits).view(np.int64), (both & (1 << bits) - 1).view(np.int64)
