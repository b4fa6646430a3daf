"""A stack of recurrent layers over an embedding table."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.kernels import CELLS, State
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.recurrent import Recurrent
from seqjax.models.body import Body


class RNN(Body):
    """Dropout falls on the embeddings and on each layer's output, never on the recurrence
    (Zaremba et al., 2014). With `residual`, each layer after the first adds its input to its
    output.
    """

    cell: str
    hidden_size: int
    num_layers: int = 1
    residual: bool = False

    @nn.nowrap
    def initial_state(self, batch_size: int) -> tuple[State, ...]:
        shape = (batch_size, self.hidden_size)
        return tuple(
            tuple(jnp.zeros(shape) for _ in range(CELLS[self.cell].states))
            for _ in range(self.num_layers)
        )

    @nn.compact
    def __call__(
        self, ids_BT: jax.Array, state: tuple[State, ...], dropout_rate: Rate = None
    ) -> tuple[jax.Array, tuple[State, ...]]:
        drop = functools.partial(dropout, self, rate=dropout_rate)
        words, ids_TB = self.embedding.shape[0], None
        if dropout_rate is None and 4 * words <= ids_BT.size:  # Few words, as with characters.
            ids_TB, used_V = ids_BT.T, jnp.zeros(words, bool).at[ids_BT].set(True)
            x_TBD = self.embedding(jnp.arange(words), used_V)
        else:
            x_TBD = drop(self.embedding(ids_BT.T))
        last = []
        for depth, start in enumerate(state):
            layer = Recurrent(self.cell, self.hidden_size, name=f"layer_{depth}")
            output_TBD, end = layer(x_TBD, start, ids_TB=None if depth else ids_TB)
            x_TBD = drop(output_TBD) + x_TBD if self.residual and depth else drop(output_TBD)
            last.append(end)
        return x_TBD.swapaxes(0, 1), tuple(last)
