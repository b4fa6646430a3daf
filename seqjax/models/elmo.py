"""ELMo (Peters et al., 2018): a language model each way, and a mix of their layers."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.batches import Batch
from seqjax.data.vocabulary import EOS_ID
from seqjax.heads import Head
from seqjax.kernels import StateResets
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.recurrent import Recurrent
from seqjax.layers.table import Table, uniform
from seqjax.models.tally import Stateless, Tally


class BiLM(nn.Module):
    """Two LSTM stacks that never meet. Time is the first axis, and each `<eos>` starts afresh."""

    size: int
    num_layers: int

    def setup(self) -> None:
        self.forward, self.backward = (
            [Recurrent("lstm", self.size) for _ in range(self.num_layers)] for _ in range(2)
        )

    def __call__(self, x_TBD: jax.Array, ends_TB: jax.Array) -> jax.Array:
        """The embeddings and each layer, with the directions side by side: [L, T, B, 2D]."""
        both = (jnp.stack(self.read(x_TBD, ends_TB, backward)) for backward in (False, True))
        return jnp.concatenate(list(both), -1)

    def read(
        self, x_TBD: jax.Array, ends_TB: jax.Array, backward: bool, dropout_rate: Rate = None
    ) -> list[jax.Array]:
        """One direction's input and layers. Each layer after the first adds its input."""
        order = slice(None, None, -1 if backward else 1)
        layers, restarts = [x_TBD[order]], StateResets.from_starts(ends_TB[order])
        for depth, layer in enumerate(self.backward if backward else self.forward):
            output, _ = layer(dropout(self, layers[-1], dropout_rate), None, restarts)
            layers.append(output + layers[-1] if depth else output)
        return [x[order] for x in layers]


class LayerMix(nn.Module):
    """The normalised layers [L, ...], averaged with learned weights and then scaled."""

    @nn.compact
    def __call__(self, layers: jax.Array) -> jax.Array:
        shares_L = jax.nn.softmax(self.param("bias", nn.initializers.zeros, layers.shape[:1]))
        scale = self.param("scale", nn.initializers.constant(0.5), (1,))
        return scale * jnp.tensordot(shares_L, jax.nn.standardize(layers), 1)


class ELMo(Stateless):
    """Pretrains a `BiLM`. Its directions share the embeddings and the head."""

    embedding_shape: tuple[int, int]
    num_layers: int
    make_head: Callable[..., Head]
    tie_weights: bool = False

    def setup(self) -> None:
        self.embedding = Table(self.embedding_shape, uniform(0.1))
        self.body = BiLM(self.embedding_shape[1], self.num_layers)
        self.head = self.make_head(tied=self.embedding) if self.tie_weights else self.make_head()

    def loss(
        self, batch: Batch, state: Any, dropout_rate: Rate = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        hidden_2BTD, targets_2BT = self._both(batch, dropout_rate)
        total, weight = self.head.loss(hidden_2BTD, targets_2BT, jnp.stack([batch.weights] * 2))
        return total, (Tally(total, weight, weight / 2), state)

    def score(self, batch: Batch) -> jax.Array:
        """The exact log-probability of each target from its left, and each input from its right."""
        return self.head.log_prob(*self._both(batch, None))

    def _both(self, batch: Batch, rate: Rate) -> tuple[jax.Array, jax.Array]:
        sides = jnp.transpose(batch.inputs), jnp.transpose(batch.targets)
        hidden = [
            self.body.read(self.embedding(ids_TB), ids_TB == EOS_ID, backward, rate)[-1]
            for ids_TB, backward in zip(sides, (False, True), strict=True)
        ]
        hidden_2BTD = dropout(self, jnp.stack(hidden).swapaxes(1, 2), rate)
        return hidden_2BTD, jnp.stack([batch.targets, batch.inputs])
