"""The full softmax, which the sampled heads inherit their exact evaluation from."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from seqjax import kernels
from seqjax.heads.base import Head, Score, TileLoss, Tiles, compute_target_logits
from seqjax.layers.table import Table, constant


class Full(Head):
    """p(w) = exp s(w) / Z, with the score s(w) = hidden · row(w) + bias(w).

    The bias starts at the log unigram, so an untrained model is about the unigram model.

    Attributes:
      tied: a model's embedding table [V, D], to use as the rows (Press and Wolf, 2017).
      label_smoothing: the share of each training target that is spread evenly over all words
        (Szegedy et al., 2016). The sampled heads have none.
    """

    tied: Table | None = None
    label_smoothing: float = dataclasses.field(default=0.0, kw_only=True)

    def setup(self) -> None:
        shape = (len(self.counts), self.features)
        if self.tied is not None and self.tied.shape != shape:
            raise ValueError(f"the tied table must have the shape {shape}, not {self.tied.shape}")
        self.table = Table(shape) if self.tied is None else self.tied
        self.bias = Table(shape[:1], constant(np.log(self.unigram) - self.correction))

    @property
    def correction(self) -> np.ndarray | float:
        """What must be added to the trained scores to make them log-probabilities, up to Z."""
        return 0.0

    def weights(self) -> tuple[jax.Array, jax.Array]:
        """The table [V, D] and the bias [V] whose softmax is this head's distribution."""
        return self.table.whole(), self.bias.whole() + np.float32(self.correction)

    def distribution(self, hidden_ND: jax.Array) -> jax.Array:
        table_VD, bias_V = self.weights()
        # On a CPU, XLA would fuse the reductions into the product, and slow it by a third.
        logits_NV = kernels.prevent_cpu_fusion(hidden_ND @ table_VD.T + bias_V)
        top_N1 = jax.lax.stop_gradient(logits_NV.max(1, keepdims=True))
        z_N1 = kernels.prevent_cpu_fusion(jnp.exp(logits_NV - top_N1)).sum(1, keepdims=True)
        return logits_NV - top_N1 - jnp.log(z_N1)

    def score_rows(self, hidden_ND: jax.Array, targets_N: jax.Array) -> Score:
        table_VD, bias_V = self.weights()
        log_z_N = kernels.compute_log_partition(hidden_ND, table_VD, bias_V)
        logits_N = compute_target_logits(hidden_ND, table_VD[targets_N], bias_V[targets_N])
        return Score(logits_N - log_z_N, log_z_N)

    def loss_rows(
        self, hidden_ND: jax.Array, targets_N: jax.Array, weights_N: jax.Array
    ) -> jax.Array:
        table_VD, bias_V = self.weights()
        return kernels.compute_cross_entropy(
            hidden_ND, table_VD, bias_V, targets_N, weights_N, None, self.label_smoothing
        )

    def tile_loss(self, tiles: Tiles) -> TileLoss:
        total, weight = self.loss(*tiles.firsts())
        total -= tiles.gains(*self.weights())
        return TileLoss(total, total, weight)

    def tile_log_prob(self, tiles: Tiles) -> jax.Array:
        hidden, targets, weights = tiles.firsts()
        return (self.log_prob(hidden, targets) * weights).sum() + tiles.gains(*self.weights())
