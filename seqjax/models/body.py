"""What a language model asks of the module that reads its tokens."""

from typing import Any

import flax.linen as nn
import jax

from seqjax.layers.dropout import Rate
from seqjax.layers.table import Table


class Body(nn.Module):
    """Turns ids into hidden states. That of position t depends on no later position."""

    embedding: Table

    @nn.nowrap
    def initial_state(self, batch_size: int) -> Any:
        """What is carried from batch to batch, at the start of a text: arrays of shape [B, X]."""
        return ()

    @nn.nowrap
    def initial_cache(self, batch_size: int) -> Any:
        """The state with which to read a text a few tokens at a time."""
        return self.initial_state(batch_size)

    def __call__(
        self, ids_BT: jax.Array, state: Any, dropout_rate: Rate = None
    ) -> tuple[jax.Array, Any]:
        """Returns hidden states [B, T, D], and the state or cache that continues the text."""
        raise NotImplementedError
