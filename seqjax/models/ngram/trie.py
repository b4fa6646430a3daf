"""The one form of a back-off model: a sorted array of n-grams for each order.

    p(w | h) = the probability of the n-gram hw if there is one, else backoff(h) · p(w | h[1:])

A node is an index into a level, or -1 for an n-gram that is absent. Every word is a node of the
first level, under the root 0, and both the prefix and the suffix of a node are nodes too.

`EOS_ID` stands for `</s>` where it is predicted, and for `<s>` where it begins a context. A longer
node that ends with it has no children and a back-off of 1. So no context reaches across a line
end, and the code that reads a trie need not look for one.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np


def pack(parents: np.ndarray, words: np.ndarray | int) -> np.ndarray:
    """The keys of n-grams. Nodes and ids are under 2**31, so no order or vocabulary overflows."""
    return parents.astype(np.int64, copy=False) << 32 | words


def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parent and the last word of each key."""
    return keys >> 32, keys & 0xFFFFFFFF


def search(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The index of the last entry that is at most each value. Sorted queries share cache lines."""
    order = np.argsort(values)
    found = np.empty_like(order)
    found[order] = np.searchsorted(table, values[order], side="right")
    return found - 1


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` for each pair, end to end."""
    indices = np.repeat(starts - (np.cumsum(sizes, dtype=starts.dtype) - sizes), sizes)
    indices += np.arange(len(indices), dtype=starts.dtype)
    return indices


class Level(NamedTuple):
    """The n-grams of one order.

    Attributes:
      keys: int64, sorted: the node of an n-gram's context in the level below, and its last word.
      log_probs: float32 natural logarithms, one for each key.
      backoffs: the same, one for each node of the level below. The root's is -inf.
    """

    keys: np.ndarray
    log_probs: np.ndarray
    backoffs: np.ndarray

    def find(self, contexts: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The node of each word after its context."""
        nodes = np.full(len(words), -1)
        if len(self.keys):
            (known,) = np.nonzero(contexts >= 0)
            keys = pack(contexts[known], words[known])
            found = search(self.keys, keys)
            nodes[known] = np.where(self.keys[found] == keys, found, -1)
        return nodes

    def children(self, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the n-grams of each context start and stop."""
        starts, stops = np.searchsorted(self.keys, pack(np.stack([contexts, contexts + 1]), 0))
        return starts, stops

    def backoff(self, contexts: np.ndarray) -> np.ndarray:
        """The log back-off of each context: 0 for an absent one."""
        return _fill(np.zeros(len(contexts)), self.backoffs, contexts)

    def score(self, contexts: np.ndarray, nodes: np.ndarray, lower: np.ndarray) -> np.ndarray:
        """Log-probabilities at this order, given those at the order below."""
        return _fill(lower + self.backoff(contexts), self.log_probs, nodes)


def _fill(result: np.ndarray, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    (found,) = np.nonzero(nodes >= 0)
    result[found] = values[nodes[found]]
    return result


def walk(levels: Sequence[Level], text: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Order by order, the context and the node of the n-gram that ends at each position."""
    nodes = text
    yield np.zeros_like(text), nodes
    for level in levels[1:]:
        contexts = np.insert(nodes, 0, -1)[:-1]
        nodes = level.find(contexts, text)
        yield contexts, nodes


def spell(levels: Sequence[Level], nodes: np.ndarray) -> np.ndarray:
    """The words of nodes of the last level, a row each."""
    columns = []
    for level in reversed(levels):
        nodes, words = unpack(level.keys[nodes])
        columns.append(words)
    return np.stack(columns[::-1], axis=1)


def surpluses(levels: Sequence[Level], links: Sequence[np.ndarray] = ()) -> Iterator[np.ndarray]:
    """Order by order, each n-gram's probability less what backing off would give it.

    So p(w | h) = surplus(hw) + backoff(h) · p(w | h[1:]) for every word. In an interpolated model
    no surplus is negative. `links` are the suffixes of each level's n-grams, if they are known.
    """
    yield np.exp(levels[0].log_probs, dtype=np.float64)
    suffixes = np.zeros(len(levels[0].keys), np.int64)
    for n, (below, level) in enumerate(itertools.pairwise(levels), 1):
        contexts, words = unpack(level.keys)
        suffixes = links[n] if links else below.find(suffixes[contexts], words)
        backed_off = level.backoffs[contexts].astype(np.float64) + below.log_probs[suffixes]
        yield np.exp(level.log_probs, dtype=np.float64) - np.exp(backed_off)
