"""Decomposable attention for pairs of texts (Parikh et al., 2016)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax import kernels
from seqjax.data.packed import Packed
from seqjax.kernels import masked_softmax
from seqjax.layers.dense import MLP, Dense
from seqjax.layers.dropout import Rate
from seqjax.models.encoders.labeller import Encoder, is_second


class Decomposable(Encoder):
    """Aligns each word softly with the other text, compares the two, and sums over each text."""

    hidden_size: int

    def setup(self) -> None:
        self.project = Dense(self.hidden_size, nn.initializers.he_normal())
        self.attend, self.compare, self.aggregate = (MLP(self.hidden_size, 2) for _ in range(3))

    def texts(self, text: Packed, firsts_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        x_BTD, second_BT = self.project(self.embedding(text.ids, text.real)), is_second(text)
        x_BTD = jax.nn.standardize(jnp.float32(x_BTD)) * 0.5
        keys_BTD = self.attend(x_BTD, dropout_rate)
        across_BTT = text.sees(text) & (second_BT[:, :, None] != second_BT[:, None])
        scores_BTT = kernels.multiply_transposed(keys_BTD, keys_BTD) * self.hidden_size**-0.25
        aligned_BTD = kernels.multiply_matrices(masked_softmax(scores_BTT, across_BTT), x_BTD)
        compared_BTD = self.compare(jnp.concatenate([x_BTD, aligned_BTD], -1), dropout_rate)
        owns_BET = text.segments[:, None] == 1 + jnp.arange(firsts_BE.shape[1])[:, None]
        sums = [
            kernels.multiply_matrices(0.2 * (owns_BET & (second_BT[:, None] == side)), compared_BTD)
            for side in (False, True)
        ]
        return self.aggregate(jnp.concatenate(sums, -1), dropout_rate)
