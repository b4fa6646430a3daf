"""Heads that train on the target and a few noise words, and evaluate with the full softmax."""

import math
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from seqjax import kernels
from seqjax.data.batches import Noise
from seqjax.heads import objectives
from seqjax.heads.base import TileLoss, Tiles, compute_target_logits
from seqjax.heads.full import Full
from seqjax.heads.noise import draw, noise_distribution
from seqjax.heads.objectives import Candidates

TILE_NOISE = 3.2
"""A tile draws this many noise words for each of the K, or 2 if a position has one target."""


class Sampled(Full):
    """A head whose loss draws noise words from the `noise` random stream.

    Attributes:
      num_samples: K, the noise words that each target is set against.
      noise: `unigram`, `log_uniform` or `uniform`.
      noise_power: the exponent of `unigram` noise.
      share_noise: whether all positions share one draw, which makes scoring one matrix product.
    """

    num_samples: int = 512
    noise: str = "unigram"
    noise_power: float = 0.75
    share_noise: bool = True

    objective: ClassVar[Callable[[Candidates], jax.Array]]

    @property
    def q(self) -> np.ndarray:
        """The noise distribution."""
        return noise_distribution(self.unigram, self.noise, self.noise_power)

    def loss_rows(
        self,
        hidden_ND: jax.Array,
        targets_N: jax.Array,
        weights_N: jax.Array,
        noise: Noise | None = None,
    ) -> jax.Array:
        """`noise` gives each position's words, from a q that may depend on its context."""
        shape = (len(targets_N), self.num_samples)
        if noise:
            ids, log_k = jnp.reshape(noise.ids, shape), math.log(self.num_samples)
            log_kq = log_k + jnp.ravel(noise.target_log_q), log_k + jnp.reshape(noise.log_q, shape)
        else:
            ids = draw(self.q, self.make_rng("noise"), shape[self.share_noise :])
            log_kq = self._log_kq(targets_N), self._log_kq(ids)
        if ids.ndim == 1:
            noise_NK = kernels.multiply_matrices(
                hidden_ND, kernels.transpose_operand(self.table(ids))
            )
        else:
            noise_NK = jnp.einsum("nd,nkd->nk", hidden_ND, self.table(ids))
        candidates = Candidates(
            target=compute_target_logits(hidden_ND, self.table(targets_N), self.bias(targets_N)),
            noise=noise_NK + self.bias(ids),
            target_log_kq=log_kq[0],
            noise_log_kq=log_kq[1],
            hits=ids == targets_N[:, None],
        )
        return type(self).objective(candidates) @ weights_N

    def tile_loss(self, tiles: Tiles) -> TileLoss:
        """A tile draws its own noise words, which together weigh as K do for each pair."""
        shape = len(tiles.targets), math.ceil(min(TILE_NOISE, 2 * tiles.width) * self.num_samples)
        noise_GK = draw(self.q, self.make_rng("noise"), shape)
        ids_GC = jnp.concatenate([tiles.targets, noise_GK], axis=1)
        scores_GNC = (
            kernels.multiply_transposed(tiles.hidden, self.table(ids_GC))
            + self.bias(ids_GC)[:, None]
        )
        return TileLoss.of(self._tile_total, tiles.weights, scores_GNC, ids_GC)

    def _tile_total(
        self, weights_GNM: jax.Array, scores_GNC: jax.Array, ids_GC: jax.Array
    ) -> jax.Array:
        """The objective on columns of M targets and then the noise words."""
        size, log_kq_GC = weights_GNM.shape[2], self._log_kq(ids_GC)
        candidates = Candidates(
            target=scores_GNC[..., :size],
            noise=scores_GNC[:, :, None, size:],
            target_log_kq=log_kq_GC[:, None, :size],
            noise_log_kq=log_kq_GC[:, None, None, size:],
            hits=(ids_GC[:, :size, None] == ids_GC[:, None, size:])[:, None],
            noise_weight=self.num_samples / (ids_GC.shape[1] - size),
        )
        return (type(self).objective(candidates) * weights_GNM).sum()

    def _log_kq(self, ids: jax.Array) -> jax.Array:
        return jnp.asarray(np.log(self.num_samples * self.q), jnp.float32)[ids]


class Importance(Sampled):
    """Importance sampling, or the sampled softmax: see `objectives.importance`."""

    objective = objectives.importance


class Negative(Sampled):
    """Negative sampling: see `objectives.negative`. Its distribution is softmax(s + log q)."""

    objective = objectives.negative

    @property
    def correction(self) -> np.ndarray:
        return np.log(self.num_samples * self.q)

    def _tile_total(
        self, weights_GNM: jax.Array, scores_GNC: jax.Array, ids_GC: jax.Array
    ) -> jax.Array:
        return _logistic_total(weights_GNM, scores_GNC, self.num_samples)


class NCE(Sampled):
    """Noise-contrastive estimation: see `objectives.nce`."""

    objective = objectives.nce

    def _tile_total(
        self, weights_GNM: jax.Array, scores_GNC: jax.Array, ids_GC: jax.Array
    ) -> jax.Array:
        logits_GNC = scores_GNC - self._log_kq(ids_GC)[:, None]
        return _logistic_total(weights_GNM, logits_GNC, self.num_samples)


def _logistic_total(weights_GNM: jax.Array, logits_GNC: jax.Array, num_samples: int) -> jax.Array:
    """`objectives.negative` has a term for each column, so the columns need not be cut in two."""
    size = weights_GNM.shape[2]
    drawn = logits_GNC.shape[2] - size
    shares_MC = np.hstack([np.eye(size), np.full((size, drawn), num_samples / drawn)])
    weights_GNC = jnp.matmul(weights_GNM, np.float32(shares_MC), precision="highest")
    signs_C = np.repeat(np.array([-1, 1], np.float32), [size, drawn])
    return (weights_GNC * objectives.softplus(signs_C * logits_GNC)).sum()
