"""GloVe (Pennington, Socher and Manning, 2014)."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax import kernels
from seqjax.data.cooccurrence import Cells
from seqjax.layers.table import Table, uniform
from seqjax.models.tally import Stateless, Tally


class GloVe(Stateless):
    """Fits w(i) · c(j) + b(i) + b'(j) to log X(i, j), with the weight min(1, (X / x_max)^0.75).

    X is symmetric, so a row holds both of a word's vectors, and a cell serves (i, j) and (j, i).
    """

    num_words: int
    width: int
    x_max: float

    @nn.compact
    def loss(
        self, batch: Cells, state: Any, dropout_rate: Any = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        """Half the weighted squared error, summed over the cells of X."""
        table = Table((self.num_words, 2 * self.width), uniform(0.5 / self.width), name="table")
        bias = Table((self.num_words, 2), nn.initializers.zeros, name="bias")
        ids_GM, counts_GM = jnp.asarray(batch.ids), jnp.asarray(batch.counts)
        rows_GME, bias_GM2 = table(ids_GM), bias(ids_GM)
        # Column 0 meets the partners' w with the first word's c, and column 1 their c with its w.
        halves_2E = jnp.repeat(jnp.eye(2), self.width, axis=1)
        first_G2E = jnp.roll(rows_GME[:, :1], self.width, axis=2) * halves_2E
        fitted_GM2 = (
            kernels.multiply_transposed(rows_GME, first_G2E) + bias_GM2 + bias_GM2[:, :1, ::-1]
        )
        errors_GM2 = fitted_GM2 - jnp.log(jnp.where(counts_GM > 0, counts_GM, 1))[..., None]
        cells_GM = jnp.where(ids_GM == ids_GM[:, :1], 0.5, 1) * (counts_GM > 0)
        weights_GM = cells_GM * jnp.minimum(counts_GM / self.x_max, 1) ** 0.75
        total = 0.5 * (weights_GM[..., None] * errors_GM2**2).sum()
        return total, (Tally(total, 2 * cells_GM.sum(), batch.tokens.sum()), state)
