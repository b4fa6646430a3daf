"""The neural probabilistic language model (Bengio et al., 2003)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.vocabulary import EOS_ID
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate, dropout
from seqjax.models.body import Body


class FeedForward(Body):
    """tanh layers over the joined embeddings of the last `order - 1` tokens, line ends included.

    Dropout falls on the embeddings and on each layer's output.
    """

    order: int
    hidden_size: int
    num_layers: int = 1

    @nn.nowrap
    def initial_state(self, batch_size: int) -> jax.Array:
        return jnp.full((batch_size, self.order - 1), EOS_ID, jnp.int32)

    @nn.compact
    def __call__(
        self, ids_BT: jax.Array, state: jax.Array, dropout_rate: Rate = None
    ) -> tuple[jax.Array, jax.Array]:
        size, text_BL = ids_BT.shape[1], jnp.concatenate([state, ids_BT], axis=1)
        rows_BLE = self.embedding(text_BL[:, 1:])
        x = jnp.concatenate([rows_BLE[:, k : k + size] for k in range(self.order - 1)], axis=-1)
        for depth in range(self.num_layers):
            layer = Dense(self.hidden_size, nn.initializers.lecun_normal(), name=f"layer_{depth}")
            x = jnp.tanh(layer(dropout(self, x, dropout_rate)))
        return dropout(self, x, dropout_rate), text_BL[:, size:]
