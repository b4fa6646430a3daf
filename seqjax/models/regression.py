"""Models of numbers. Their inputs and targets are standardised."""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from seqjax.kernels import masked_softmax
from seqjax.layers.dense import MLP, Dense
from seqjax.layers.dropout import Rate
from seqjax.models.tally import Stateless, Tally


class Points(NamedTuple):
    """Inputs [B, X], targets [B], weights [B], and each point's index in the training data."""

    inputs: Any
    targets: Any
    weights: Any
    indices: Any


class Regressor(Stateless):
    """Trains on the squared error."""

    def __call__(self, x_BX: jax.Array, own_B: Any = None, dropout_rate: Rate = None) -> jax.Array:
        """The predictions [B]. In training, `own_B` are the points' own indices."""
        raise NotImplementedError

    def loss(
        self, batch: Points, state: Any, dropout_rate: Rate = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        errors_B = self(batch.inputs, batch.indices, dropout_rate) - batch.targets
        total, weight = errors_B**2 @ batch.weights, batch.weights.sum()
        return total, (Tally(total, weight, weight), state)


class KernelRegression(Regressor):
    """Attention pooling with a Gaussian kernel (Nadaraya, 1964; Watson, 1964).

    The width is learned. A training point does not attend to itself, or it would shrink to nothing.
    """

    keys: np.ndarray
    values: np.ndarray
    width: float

    @nn.compact
    def __call__(self, x_BX: jax.Array, own_B: Any = None, dropout_rate: Rate = None) -> jax.Array:
        log_width = self.param("log_scale", nn.initializers.constant(math.log(self.width)), (1,))
        scores_BN = -0.5 * ((x_BX - self.keys) * jnp.exp(-log_width)) ** 2
        others_BN = jnp.arange(len(self.keys)) != (-1 if own_B is None else own_B[:, None])
        return masked_softmax(scores_BN, others_BN) @ self.values


class Forecaster(Regressor):
    """An MLP, beside a linear term, that predicts the change from the last of some values.

    It sees the values relative to that last one too, which lets it follow a trend out of the
    range that it was trained on.
    """

    hidden_size: int
    num_layers: int

    @nn.compact
    def __call__(self, x_BX: jax.Array, own_B: Any = None, dropout_rate: Rate = None) -> jax.Array:
        recent_BX = x_BX - x_BX[:, -1:]
        seen_BX = jnp.concatenate([recent_BX, jnp.tanh(x_BX[:, -1:] / 2)], 1)
        hidden_BD = MLP(self.hidden_size, self.num_layers, name="layers")(seen_BX, dropout_rate)
        change_B1 = Dense(1, name="output")(jnp.concatenate([hidden_BD, recent_BX], 1))
        return x_BX[:, -1] + change_B1[:, 0]
