"""The adaptive softmax (Grave et al., 2017)."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from seqjax import kernels
from seqjax.data.vocabulary import ranks
from seqjax.heads.base import Head, Score, TileLoss, Tiles, compute_target_logits
from seqjax.layers.table import constant, uniform

DEFAULT_COVERAGE = (0.8, 0.95)
"""Without cutoffs, the shares of the text at which the shortlist and the first cluster end."""


class _Softmax(nn.Module):
    """One level: a softmax over `prior`'s outcomes, after a projection if `width` is given."""

    prior: np.ndarray
    width: int | None = None

    @nn.compact
    def __call__(self, hidden_ND: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The input, table and bias of the softmax."""
        if self.width:
            hidden_ND = nn.Dense(self.width, use_bias=False, name="projection")(hidden_ND)
        table = self.param("table", uniform(0.05), (len(self.prior), hidden_ND.shape[1]))
        bias = self.param("bias", constant(np.log(self.prior / self.prior.sum())), table.shape[:1])
        return hidden_ND, table, bias


class _Decision(NamedTuple):
    """A level, each target's outcome in it, those that reach it, and how many positions may."""

    level: _Softmax
    outcomes: jax.Array
    reached: jax.Array
    capacity: int


class Adaptive(Head):
    """A softmax over the frequent words and a few clusters, then a narrower one in the cluster.

    A cluster scores only the positions whose target it holds. It has room for a few more than the
    counts predict, and runs again on those that do not fit, so the result is always exact.

    Attributes:
      cutoffs: the frequency ranks at which clusters start. Empty takes them from the counts.
      shrink: each cluster is this many times narrower than the level before it.
    """

    cutoffs: tuple[int, ...] = ()
    shrink: float = 2.0

    def setup(self) -> None:
        size = len(self.counts)
        by_rank = np.sort(self.unigram)[::-1]
        covering = np.searchsorted(np.cumsum(by_rank), DEFAULT_COVERAGE) + 1
        cutoffs = self.cutoffs or np.unique(np.minimum(covering, size - 1)).tolist()
        self.spans = tuple(itertools.pairwise([*cutoffs, size]))
        if cutoffs[0] < 1 or any(start >= stop for start, stop in self.spans):
            raise ValueError(f"cutoffs {cutoffs} must rise and lie between 1 and {size - 1}")
        self.shares = tuple(by_rank[start:stop].sum() for start, stop in self.spans)
        self.shortlist = _Softmax(np.concatenate([by_rank[: cutoffs[0]], self.shares]))
        self.clusters = [
            _Softmax(by_rank[start:stop], max(1, int(self.features / self.shrink**depth)))
            for depth, (start, stop) in enumerate(self.spans, 1)
        ]

    def _decisions(self, targets: jax.Array, size: int, width: int = 1) -> Iterator[_Decision]:
        """For `size` positions, each with up to `width` of the targets."""
        first, all_ranks = self.spans[0][0], jnp.asarray(ranks(self.unigram))[targets]
        outcomes = all_ranks
        for index, (start, stop) in enumerate(self.spans):
            inside = (start <= all_ranks) & (all_ranks < stop)
            outcomes = jnp.where(inside, first + index, outcomes)
            expected = size * (1 - (1 - self.shares[index]) ** width)
            capacity = 8 * math.ceil((expected + 2 * (width * expected) ** 0.5) / 8)
            places = jnp.where(inside, all_ranks - start, 0)
            yield _Decision(self.clusters[index], places, inside, capacity)
        yield _Decision(self.shortlist, outcomes, jnp.ones(targets.shape, bool), size)

    def loss_rows(
        self, hidden_ND: jax.Array, targets_N: jax.Array, weights_N: jax.Array
    ) -> jax.Array:
        total = jnp.zeros(())
        for level, outcomes_N, reached_N, capacity in self._decisions(targets_N, len(targets_N)):
            total += kernels.compute_cross_entropy(
                *level(hidden_ND), outcomes_N, weights_N * reached_N, capacity
            )
        return total

    def tile_loss(self, tiles: Tiles) -> TileLoss:
        """A position meets each level once, however many of its targets are there."""
        hidden_ND, total = jax.lax.collapse(tiles.hidden, 0, 2), jnp.zeros(())
        decisions = self._decisions(tiles.targets, len(hidden_ND), tiles.width)
        for level, outcomes_GM, reached_GM, capacity in decisions:
            x_ND, table, bias = level(hidden_ND)
            x_GND = x_ND.reshape(*tiles.hidden.shape[:2], -1)
            own = Tiles(x_GND, outcomes_GM, tiles.weights * reached_GM[:, None], tiles.width)
            firsts_N, weights_N = (x.ravel() for x in own.firsts()[1:])
            total += kernels.compute_cross_entropy(x_ND, table, bias, firsts_N, weights_N, capacity)
            total -= own.gains(table, bias)
        return TileLoss(total, total, tiles.weights.sum())

    def score_rows(self, hidden_ND: jax.Array, targets_N: jax.Array) -> Score:
        total_N = jnp.zeros(len(targets_N))
        for level, outcomes_N, reached_N, capacity in self._decisions(targets_N, len(targets_N)):
            x, table, bias = level(hidden_ND)
            logits_N = compute_target_logits(x, table[outcomes_N], bias[outcomes_N])
            log_z_N = kernels.compute_log_partition(x, table, bias, reached_N, capacity)
            total_N += jnp.where(reached_N, logits_N - log_z_N, 0)
        return Score(total_N)

    def distribution(self, hidden_ND: jax.Array) -> jax.Array:
        levels = (level(hidden_ND) for level in (self.shortlist, *self.clusters))
        top, *within = (jax.nn.log_softmax(x @ table.T + bias) for x, table, bias in levels)
        first = self.spans[0][0]
        tails = [top[:, first + index, None] + tail for index, tail in enumerate(within)]
        return jnp.concatenate([top[:, :first], *tails], axis=1)[:, ranks(self.unigram)]
