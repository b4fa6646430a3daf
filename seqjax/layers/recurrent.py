"""A recurrent layer: any cell, scanned over time."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax import kernels
from seqjax.kernels import CELLS, State, StateResets
from seqjax.layers.table import uniform


class Recurrent(nn.Module):
    """One layer of `size` units of a cell in `CELLS`. Time is the first axis."""

    cell: str
    size: int

    @nn.compact
    def __call__(
        self,
        inputs_TBX: jax.Array,
        state: State | None = None,
        resets: StateResets | None = None,
        ids_TB: jax.Array | None = None,
    ) -> tuple[jax.Array, State]:
        """Returns the outputs [T, B, size] and the state after the last step.

        With `ids_TB`, the inputs are those rows of a small table [V, X], which is projected whole.
        """
        cell = CELLS[self.cell]
        *steps, features = inputs_TBX.shape
        width = cell.gates * self.size
        init = uniform(self.size**-0.5)
        input_kernel = self.param("input_kernel", init, (features, width))
        kernel = self.param("recurrent_kernel", init, (self.size, width))
        bias = self.param("bias", nn.initializers.zeros, (width,))
        recurrent_bias = jnp.zeros(width)
        if cell.recurrent_bias:
            last = self.param("recurrent_bias", nn.initializers.zeros, (self.size,))
            recurrent_bias = recurrent_bias.at[-self.size :].set(last)
        inputs_NX = kernels.shard_along_axis(inputs_TBX.reshape(-1, features))
        projected = jnp.float32(kernels.apply_linear(inputs_NX, input_kernel, bias))
        if ids_TB is not None:
            steps, projected = list(ids_TB.shape), projected.at[ids_TB].get(mode="fill")
        state = state or (jnp.zeros((steps[1], self.size)),) * cell.states
        projected = kernels.shard_along_axis(projected.reshape(*steps, width), 1)
        return kernels.scan_recurrent(cell, kernel, recurrent_bias, projected, state, resets)


class Reader(nn.Module):
    """A layer that reads each sequence of a row from its start, and if asked from its end too."""

    cell: str
    size: int
    bidirectional: bool = True

    @nn.compact
    def __call__(self, x_TBX: jax.Array, first_TB: jax.Array, last_TB: jax.Array) -> jax.Array:
        """The forward outputs, with any backward ones beside them."""
        layer = functools.partial(Recurrent, self.cell, self.size)
        forward_TBH, _ = layer(name="forward")(x_TBX, None, StateResets.from_starts(first_TB))
        if not self.bidirectional:
            return forward_TBH
        backward_TBH, _ = layer(name="backward")(
            x_TBX[::-1], None, StateResets.from_starts(last_TB[::-1])
        )
        return jnp.concatenate([forward_TBH, backward_TBH[::-1]], axis=-1)
