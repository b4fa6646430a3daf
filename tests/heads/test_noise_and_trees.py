import jax
import numpy as np
import pytest

from seqjax.heads.noise import alias_table, draw, noise_distribution
from seqjax.heads.trees import assign_classes, build_tree

rng = np.random.default_rng(0)


def test_the_alias_table_holds_the_distribution_exactly():
    cases = [np.ones(n) for n in (1, 2, 7, 49)] + [1 / np.arange(1, 5000)]
    cases += [rng.integers(1, 4, rng.integers(2, 9)) for _ in range(500)]  # Many exact ties.
    cases += [rng.random(200) ** 8 for _ in range(20)]
    for weights in cases:
        q = weights / weights.sum()
        keep, alias = alias_table(q)
        assert keep.min() > -1e-9 and keep.max() < 1 + 1e-9
        held = keep + np.bincount(alias, 1 - keep, len(q))
        np.testing.assert_allclose(held / len(q), q, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "weights"),
    [
        ("uniform", [1, 1, 1]),
        ("unigram", [0.1**0.5, 0.7**0.5, 0.2**0.5]),
        ("log_uniform", np.log([4 / 3, 2 / 1, 3 / 2])),
    ],
)
def test_draws_follow_the_definition_whatever_the_order_of_ids(kind, weights):
    q = noise_distribution(np.array([0.1, 0.7, 0.2]), kind, 0.5)
    np.testing.assert_allclose(q, np.divide(weights, sum(weights)))
    drawn = np.bincount(draw(q, jax.random.key(0), (200_000,)))
    np.testing.assert_allclose(drawn / drawn.sum(), q, atol=0.005)


def ancestors(tree):
    words, branches = len(tree.children) + 1, tree.branches()

    def above(node):
        return [] if branches[node] < 0 else [branches[node], *above(words + branches[node] // 2)]

    return [above(word) for word in range(words)]


def test_huffman_depths_are_the_optimal_code_lengths():
    tree = build_tree(np.array([1 / 8, 1 / 2, 1 / 16, 1 / 4, 1 / 16]), "frequency", None)
    assert [len(path) for path in ancestors(tree)] == [3, 1, 4, 2, 4]
    assert tree.height() == 4


@pytest.mark.parametrize("size", [2, 5, 64, 100])
def test_a_balanced_tree_has_depths_within_one(size):
    tree = build_tree(rng.random(size) ** 9, "balanced", None)
    depths = {len(path) for path in ancestors(tree)}
    assert depths <= {np.floor(np.log2(size)), np.ceil(np.log2(size))}


def test_a_given_hierarchy_is_kept():
    paths = [("x", "p"), ("y",), ("x", "q"), ("y",), ("x", "p"), ("y",), ()]
    above = ancestors(build_tree(rng.random(7), "frequency", paths))
    subtrees = {frozenset(w for w in range(7) if branch in above[w]) for branch in range(12)}
    assert {frozenset({0, 4}), frozenset({0, 2, 4}), frozenset({1, 3, 5})} <= subtrees
    assert assign_classes(np.ones(7), "frequency", paths).tolist() == [0, 1, 2, 1, 0, 1, 3]


def test_classes_follow_rank_or_are_dealt_out():
    unigram = np.array([1, 9, 2, 8, 3, 7, 4, 6, 5.0])
    assert assign_classes(unigram, "frequency", None).tolist() == [2, 0, 2, 0, 2, 0, 1, 1, 1]
    assert assign_classes(unigram, "balanced", None).tolist() == [2, 0, 1, 1, 0, 2, 2, 0, 1]
