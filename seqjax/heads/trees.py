"""Ways to arrange a vocabulary: into classes, and into a binary tree."""

import collections
import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqjax.data.vocabulary import ranks

WordPaths = Sequence[tuple[str, ...]]
"""For each word, the labels of its ancestors from the root down."""


def assign_classes(unigram: np.ndarray, grouping: str, paths: WordPaths | None) -> np.ndarray:
    """Each word's class, numbered from 0.

    With `paths`, words of the same path form a class. Otherwise there are about √V classes of
    equal size: `frequency` fills them in turn with words of neighbouring rank, and `balanced`
    deals the words out like cards, so that the classes have about equal probability too.
    """
    if paths is not None:
        numbers: dict[tuple[str, ...], int] = {}
        return np.array([numbers.setdefault(path, len(numbers)) for path in paths], np.int32)
    size = math.ceil(math.sqrt(len(unigram)))
    return ranks(unigram) % size if _is_balanced(grouping) else ranks(unigram) // size


class Tree(NamedTuple):
    """A binary tree whose V leaves are nodes 0 to V - 1. Inner node i is node V + i.

    Attributes:
      children: [V - 1, 2], the two nodes under each inner node. Children come before their
        parent, so the root is last.
      mass: [2V - 1], the probability of the words under each node.
    """

    children: np.ndarray
    mass: np.ndarray

    def branches(self) -> np.ndarray:
        """For each node, 2 * its parent's inner number + the side that it is on; -1 at the root."""
        branches = np.full(len(self.mass), -1, np.int32)
        branches[self.children.ravel()] = np.arange(self.children.size)
        return branches

    def height(self) -> int:
        """The number of decisions on the longest path."""
        words = len(self.children) + 1
        level, height = self.children[-1:], 0
        while level.size:
            level, height = self.children[level[level >= words] - words], height + 1
        return height

    def split_paths(self, top: int) -> tuple[np.ndarray, np.ndarray]:
        """Each word's path, parted into the last `top` inner nodes and the rest.

        Returns:
          Its branches below the top, from the leaf up and then -1, [V, L]; and its turn at each
          node of the top, [V, top]: -1 or 1, or 0 if it does not pass there.
        """
        branches, inner = self.branches(), len(self.children)
        below, turns = [], np.zeros((inner + 1, top), np.int8)
        level = branches[: inner + 1]
        while (level >= 0).any():
            (words,) = np.nonzero(level // 2 >= inner - top)
            turns[words, level[words] // 2 - inner] = 2 * (level[words] % 2) - 1
            below.append(np.where(level // 2 < inner - top, level, -1))
            level = np.where(level < 0, -1, branches[inner + 1 + level // 2])
        return np.stack(below, axis=1), turns


def build_tree(unigram: np.ndarray, grouping: str, paths: WordPaths | None) -> Tree:
    """A binary tree over the words.

    `frequency` gives Huffman's tree, and `balanced` one whose depths differ by at most 1. With
    `paths`, the given hierarchy is kept, and `grouping` joins what shares a parent in it.
    """
    balanced = _is_balanced(grouping)
    mass = unigram.tolist()
    children: list[tuple[int, int]] = []

    def join(nodes: list[int]) -> int:
        """Merges the two lightest nodes until one is left. In a balanced tree, leaves weigh 1."""
        heap = [(1.0 if balanced else mass[node], mass[node], node) for node in nodes]
        heapq.heapify(heap)
        while len(heap) > 1:
            (a, _, left), (b, _, right) = heapq.heappop(heap), heap[0]
            children.append((left, right))
            mass.append(mass[left] + mass[right])
            heapq.heapreplace(heap, (a + b, mass[-1], len(mass) - 1))
        return heap[0][-1]

    under: dict[tuple[str, ...], list[int]] = collections.defaultdict(list)
    for word, path in enumerate(paths or [()] * len(unigram)):
        under[path].append(word)
    for depth in range(max(map(len, under)), 0, -1):
        for path in [path for path in under if len(path) == depth]:
            under[path[:-1]].append(join(under.pop(path)))
    join(under[()])
    return Tree(np.array(children, np.int32), np.array(mass))


def _is_balanced(grouping: str) -> bool:
    if grouping not in ("frequency", "balanced"):
        raise ValueError(f"grouping must be frequency or balanced, not {grouping!r}")
    return grouping == "balanced"
