"""A causal Transformer over an embedding table, as in GPT (Radford et al., 2018)."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax

from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.positions import Positions
from seqjax.layers.transformer import Cache, Transformer
from seqjax.models.body import Body


class GPT(Body):
    """It carries nothing from batch to batch, and its cache holds up to `context` tokens."""

    make_stack: Callable[..., Transformer]
    positions: str
    context: int

    @nn.nowrap
    def initial_cache(self, batch_size: int) -> Cache:
        return self.make_stack(parent=None).empty_cache(batch_size, self.context)

    @nn.compact
    def __call__(
        self, ids_BT: jax.Array, state: Any, dropout_rate: Rate = None
    ) -> tuple[jax.Array, Any]:
        positions = Positions(self.positions, self.context, name="inputs")
        x_BTD = positions(self.embedding(ids_BT), state.length if state else 0)
        x_BTD, cache = self.make_stack(causal=True, name="stack")(
            dropout(self, x_BTD, dropout_rate), cache=state or None, dropout_rate=dropout_rate
        )
        return x_BTD, cache or ()
