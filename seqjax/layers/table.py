"""A parameter that is read by row, and that reports which rows a step read.

On its own a `Table` is an ordinary Flax parameter with a dense gradient. Under
`seqjax.training.rows`, each look-up records its ids in the `READS` collection and adds a zero from
`TAPS` to its result. The gradient with respect to those zeros is the gradient of the rows, at a
cost that does not depend on the size of the table.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from seqjax.kernels import derive_step_key

READS = "row_reads"
TAPS = "row_taps"
_LARGE = 2**22
"""Threefry needs scratch of four times what it draws, so larger tables use the cheap generator."""


def uniform(limit: float) -> nn.initializers.Initializer:
    """Starts a parameter uniformly in [-limit, limit)."""

    def draw(key: jax.Array, shape: Sequence[int], dtype: Any = jnp.float32) -> jax.Array:
        if math.prod(shape) > _LARGE:
            key = derive_step_key(jax.random.bits(key), 0)
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return draw  # type: ignore[return-value]


def constant(values: ArrayLike) -> nn.initializers.Initializer:
    """Starts a parameter at the given values."""
    return nn.initializers.constant(np.asarray(values, np.float32))


class Table(nn.Module):
    """`shape[0]` rows, each of shape `shape[1:]`."""

    shape: tuple[int, ...]
    initializer: nn.initializers.Initializer = uniform(0.05)

    def setup(self) -> None:
        self._rows = jnp.asarray(self.param("rows", self.initializer, self.shape))

    def __call__(self, ids: jax.Array, used: jax.Array | None = None) -> jax.Array:
        """The rows at `ids`. An id outside the table gives NaN, never another word's row.

        Args:
          ids: integers of any shape.
          used: false for ids that only fill a fixed shape. The caller must give their rows no
            influence on the loss; the optimizer then leaves those rows alone.
        """
        return self._report("ids", ids, used, self._get(ids))

    def sums(self, ids_NP: jax.Array, used_NP: jax.Array) -> jax.Array:
        """The sum of each few rows, of those that are used. The rows are never laid out."""
        parts = zip(ids_NP.T, used_NP.T, strict=True)
        sums = functools.reduce(jnp.add, (self._get(ids) * used[:, None] for ids, used in parts))
        return self._report("bags", ids_NP, used_NP, sums)

    def _get(self, ids: jax.Array) -> jax.Array:
        return self._rows.at[ids].get(mode="fill", wrap_negative_indices=False)

    def _report(self, kind: str, ids: jax.Array, used: jax.Array | None, x: jax.Array) -> jax.Array:
        if self.is_mutable_collection(READS) and not self.is_initializing():
            earlier = len(self.get_variable(READS, kind, ()))
            self.sow(READS, kind, ids if used is None else jnp.where(used, ids, self.shape[0]))
            if self.has_variable(TAPS, kind):
                x += self.get_variable(TAPS, kind)[earlier]
        return x

    def whole(self, used: jax.Array | None = None) -> jax.Array:
        """Every row. A loss that calls this gives the table a dense gradient.

        Args:
          used: for each row, whether it influences the loss. The optimizer leaves the others alone.
        """
        if not self.is_initializing():
            self.sow(READS, "whole", used)
        return self._rows
