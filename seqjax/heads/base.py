"""The interface that every output layer offers."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from seqjax import kernels

LOG_STRIDE = 8


class Score(NamedTuple):
    """Exact log-probabilities of targets, and the log of the normaliser that they needed.

    `log_z` is None for a head that is normalised by construction.
    """

    log_prob: jax.Array
    log_z: jax.Array | None = None


class Tiles(NamedTuple):
    """Groups in which several positions predict from one short list of targets.

    Attributes:
      hidden: [G, N, D].
      targets: [G, M], word ids.
      weights: [G, N, M], constants: how much each position's prediction of each target counts.
      width: no position has more targets of non-zero weight than this.
    """

    hidden: jax.Array
    targets: jax.Array
    weights: jax.Array
    width: int

    def pairs(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Hidden states, targets and weights with one target a position, [G, N, width]."""
        weights_GNW, columns_GNW = jax.lax.top_k(
            self.weights, min(self.width, self.targets.shape[1])
        )
        targets_GNW = jax.vmap(jnp.take)(self.targets, columns_GNW)
        return (
            jnp.repeat(self.hidden[:, :, None], weights_GNW.shape[2], 2),
            targets_GNW,
            weights_GNW,
        )

    def firsts(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The same with only each tile's first target, which gets all the weight, [G, N]."""
        weights_GN = self.weights.sum(-1)
        return self.hidden, jnp.broadcast_to(self.targets[:, :1], weights_GN.shape), weights_GN

    def gains(self, table_VD: jax.Array, bias_V: jax.Array) -> jax.Array:
        """How much likelier the targets are than `firsts`, in a softmax, where they share log Z."""
        scores_GNM = kernels.multiply_transposed(self.hidden, table_VD[self.targets])
        scores_GNM += bias_V[self.targets][:, None]
        return (self.weights * (scores_GNM - scores_GNM[..., :1])).sum()


class TileLoss(NamedTuple):
    """The weighted sum of the loss, and for the log, that of some of the tiles with their weight.

    A step needs only the gradient of `total`, and its value would cost up to a third of the step.
    """

    total: jax.Array
    logged: jax.Array
    logged_weight: jax.Array

    @classmethod
    def of(cls, total: Callable[..., jax.Array], weights: jax.Array, *arrays: jax.Array) -> Self:
        """`total` is given the weights and the arrays of some tiles."""
        some = [x[:: min(LOG_STRIDE, -(-len(x) // LOG_STRIDE))] for x in (weights, *arrays)]
        return cls(total(weights, *arrays), total(*some), some[0].sum())


class Head(nn.Module):
    """Turns hidden states into a distribution over words.

    Callers use `loss`, `score`, `log_prob` and `log_probs`, with any leading axes. A subclass
    writes `distribution`, and overrides `score_rows` and `loss_rows` where it knows a faster way.
    Those three see N positions in a flat array, and only valid ids.

    Attributes:
      counts: how often each word occurs in the training text, in any order of ids.
      features: the width D of the hidden states.
    """

    counts: np.ndarray
    features: int

    def loss(
        self,
        hidden: jax.Array,
        targets: jax.Array,
        weights: jax.Array | None = None,
        **options: Any,
    ) -> tuple[jax.Array, jax.Array]:
        """The weighted sum of the training loss, and the sum of the weights.

        Args:
          hidden: [..., D].
          targets: word ids [...]. One outside the vocabulary makes the loss NaN, unless its
            weight is 0.
          weights: [...], constants; 0 marks padding.
          **options: for the head's `loss_rows`.
        """
        weights = jnp.ones(targets.shape) if weights is None else weights
        weights_N = jax.lax.stop_gradient(jnp.asarray(weights, jnp.float32).ravel())
        hidden_ND, targets_N, known_N = self._flatten(hidden, targets)
        total = self.loss_rows(hidden_ND, targets_N, weights_N, **options)
        return total + jnp.where(jnp.all(known_N | (weights_N == 0)), 0, jnp.nan), weights_N.sum()

    def score(self, hidden: jax.Array, targets: jax.Array) -> Score:
        """The exact log p(target) and log Z, each [...]. NaN for an id outside the vocabulary."""
        hidden_ND, targets_N, known_N = self._flatten(hidden, targets)
        return jax.tree.map(
            lambda x_N: jnp.where(known_N, x_N, jnp.nan).reshape(targets.shape),
            self.score_rows(hidden_ND, targets_N),
        )

    def log_prob(self, hidden: jax.Array, targets: jax.Array) -> jax.Array:
        """The exact log p(target), [...]."""
        return self.score(hidden, targets).log_prob

    def log_probs(self, hidden: jax.Array) -> jax.Array:
        """The whole normalised distribution, [..., V]."""
        return self.distribution(hidden.reshape(-1, self.features)).reshape(*hidden.shape[:-1], -1)

    def tile_loss(self, tiles: Tiles) -> TileLoss:
        """`loss`, for tiles. Heads that can share work within a tile override it."""
        total, weight = self.loss(*tiles.pairs())
        return TileLoss(total, total, weight)

    def tile_log_prob(self, tiles: Tiles) -> jax.Array:
        """The weighted sum of the exact log-probabilities of the tiles' targets."""
        hidden, targets, weights = tiles.pairs()
        return (self.log_prob(hidden, targets) * weights).sum()

    def distribution(self, hidden_ND: jax.Array) -> jax.Array:
        """log p of every word, [N, V]."""
        raise NotImplementedError

    def score_rows(self, hidden_ND: jax.Array, targets_N: jax.Array) -> Score:
        """log p of each target."""
        return Score(pick(self.distribution(hidden_ND), targets_N))

    def loss_rows(
        self, hidden_ND: jax.Array, targets_N: jax.Array, weights_N: jax.Array
    ) -> jax.Array:
        """The weighted sum of the training loss."""
        return -self.score_rows(hidden_ND, targets_N).log_prob @ weights_N

    @property
    def unigram(self) -> np.ndarray:
        """Each word's share of the text. A word that never occurs counts once."""
        counts = np.maximum(np.asarray(self.counts, np.float64), 1)
        return counts / counts.sum()

    def _flatten(
        self, hidden: jax.Array, targets: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        if hidden.shape != (*targets.shape, self.features):
            raise ValueError(
                f"targets of shape {targets.shape} need hidden states of shape "
                f"{(*targets.shape, self.features)}, not {hidden.shape}"
            )
        hidden_ND, targets_N = jnp.float32(hidden).reshape(-1, self.features), jnp.ravel(targets)
        known_N = (targets_N >= 0) & (targets_N < len(self.counts))
        return hidden_ND, jnp.where(known_N, targets_N, 0), known_N


def compute_target_logits(hidden_ND: jax.Array, rows_ND: jax.Array, bias_N: jax.Array) -> jax.Array:
    """Returns the score of one word at each position."""
    return (hidden_ND * rows_ND).sum(-1) + bias_N


def pick(values_NV: jax.Array, columns_N: jax.Array) -> jax.Array:
    """One value from each row."""
    return jnp.take_along_axis(values_NV, columns_N[:, None], axis=1)[:, 0]
