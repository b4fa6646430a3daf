"""What a model's training loss reports."""

from typing import NamedTuple

import flax.linen as nn
import jax


class Tally(NamedTuple):
    """A batch's summed loss, the weight that it is summed over, and the text's tokens in it."""

    loss: jax.Array
    weight: jax.Array
    tokens: jax.Array


class Stateless(nn.Module):
    """A model that carries nothing from batch to batch."""

    def initial_state(self, batch_size: int) -> tuple[()]:
        return ()
