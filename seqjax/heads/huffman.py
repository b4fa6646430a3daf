"""The hierarchical softmax over a binary tree (Morin and Bengio, 2005)."""

import functools
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from seqjax import kernels
from seqjax.heads import trees
from seqjax.heads.base import Head, Score, TileLoss, Tiles
from seqjax.heads.objectives import softplus
from seqjax.layers import ragged
from seqjax.layers.table import Table, constant

TOP_NODES = 31
"""So many paths cross these that a tile reads each just once."""


@functools.lru_cache(maxsize=2)
def _tree(unigram: bytes, grouping: str, paths: trees.WordPaths | None) -> trees.Tree:
    """Flax runs `setup` at every trace, and a large tree takes seconds to build."""
    return trees.build_tree(np.frombuffer(unigram), grouping, paths)


class Huffman(Head):
    """p(w) is the product of sigmoid(±(hidden · row(n) + bias(n))) over the nodes n above w.

    Each of the V - 1 inner nodes has a row. The biases start where the tree is the unigram model.

    Attributes:
      grouping: `frequency` for Huffman's tree, or `balanced`.
      paths: a hierarchy to follow, such as Brown clusters: see `trees.build_tree`.
    """

    grouping: str = "frequency"
    paths: trees.WordPaths | None = None

    def setup(self) -> None:
        tree = _tree(self.unigram.tobytes(), self.grouping, self.paths and tuple(self.paths))
        self.tree, self.branches, self.height = tree, tree.branches(), tree.height()
        left, right = np.log(tree.mass[tree.children]).T
        self.table = Table((len(left), self.features), nn.initializers.zeros)
        self.bias = Table((len(left),), constant(right - left))

    def _paths(self, words_N: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The inner nodes above each word [N, L], and the turn at each: ±1, or 0 past the root."""

        def climb(nodes_N: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
            branches_N = jnp.asarray(self.branches)[nodes_N]
            return jnp.where(
                branches_N < 0, nodes_N, len(self.counts) + branches_N // 2
            ), branches_N

        start_N, unroll = words_N.astype(jnp.int32), kernels.get_unroll_count(self.height)
        branches_NL = jax.lax.scan(climb, start_N, length=self.height, unroll=unroll)[1].T
        turns_NL = jnp.where(branches_NL < 0, 0.0, 2.0 * (branches_NL % 2) - 1)
        return jnp.maximum(branches_NL, 0) // 2, turns_NL

    def score_rows(self, hidden_ND: jax.Array, targets_N: jax.Array) -> Score:
        nodes_NL, turns_NL = self._paths(targets_N)
        used_NL = turns_NL != 0
        logits_NL = jnp.einsum("nld,nd->nl", self.table(nodes_NL, used_NL), hidden_ND)
        logits_NL += self.bias(nodes_NL, used_NL)
        return Score((jax.nn.log_sigmoid(turns_NL * logits_NL) * used_NL).sum(-1))

    def tile_loss(self, tiles: Tiles) -> TileLoss:
        """Each position meets all the nodes of its tile: the tree's top, then each target's own.

        There is room for as many of those as the counts predict. A tile of rarer words than that
        uses an even sample of its nodes, weighted so that the loss is unbiased.
        """
        if tiles.width == 1:
            return super().tile_loss(tiles)
        (groups, size), inner = tiles.targets.shape, len(self.counts) - 1
        top_T = np.arange(max(inner - TOP_NODES, 0), inner)
        own_VL, top_turns_VT = self.tree.split_paths(len(top_T))
        own_GM = jnp.asarray((own_VL >= 0).sum(1))[tiles.targets] * (tiles.weights.sum(1) > 0)
        mean = size * self.tree.mass[len(self.counts) :][: top_T[0]].sum()
        capacity = 16 * math.ceil((mean + len(top_T)) / 16) - len(top_T)
        phases_G = jax.random.uniform(self.make_rng("noise"), (groups,))
        owners_GC, places_GC, scales_GC = jax.vmap(ragged.pack, (0, None, 0))(
            own_GM, max(capacity, 1), phases_G
        )
        tiles_G1 = jnp.arange(groups)[:, None]
        words_GC = tiles.targets[tiles_G1, owners_GC]
        branches_GC = jnp.maximum(jnp.asarray(own_VL)[words_GC, places_GC], 0)
        top_GT = jnp.broadcast_to(top_T, (groups, len(top_T)))
        nodes_GC = jnp.concatenate([top_GT, branches_GC // 2], axis=1)
        used_GC = jnp.concatenate([top_GT >= 0, scales_GC > 0], axis=1)
        logits_GCN = kernels.multiply_transposed(self.table(nodes_GC, used_GC), tiles.hidden)
        logits_GCN += self.bias(nodes_GC, used_GC)[..., None]

        # The weight with which each position turns left, and right, at each node.
        sides_GMS = jnp.asarray(np.hstack([top_turns_VT < 0, top_turns_VT > 0]))[tiles.targets]
        sides_GMS = sides_GMS.astype(jnp.float32)
        weights_GMN = kernels.transpose_operand(tiles.weights)
        top_GSN = jnp.matmul(kernels.transpose_operand(sides_GMS), weights_GMN, precision="highest")
        own_GCN = weights_GMN[tiles_G1, owners_GC] * scales_GC[..., None]
        lefts_GCN, rights_GCN = (
            jnp.concatenate([top_GTN, own_GCN * (branches_GC % 2 == side)[..., None]], axis=1)
            for side, top_GTN in enumerate(jnp.split(top_GSN, 2, axis=1))
        )
        return TileLoss.of(_turn_total, tiles.weights, logits_GCN, lefts_GCN, rights_GCN)

    def distribution(self, hidden_ND: jax.Array) -> jax.Array:
        logits_IN = self.table.whole() @ hidden_ND.T + self.bias.whole()[:, None]
        nodes_VL, turns_VL = self._paths(jnp.arange(len(self.counts)))

        def add_level(total_VN: jax.Array, level: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
            nodes_V, turns_V1 = level[0], level[1][:, None]
            return total_VN + jax.nn.log_sigmoid(turns_V1 * logits_IN[nodes_V]) * turns_V1**2, None

        zeros_VN = jnp.zeros((len(self.counts), len(hidden_ND)))
        return jax.lax.scan(add_level, zeros_VN, (nodes_VL.T, turns_VL.T))[0].T


def _turn_total(_: jax.Array, logits: jax.Array, lefts: jax.Array, rights: jax.Array) -> jax.Array:
    return ((lefts + rights) * softplus(logits) - rights * logits).sum()
