"""Arithmetic on sizes, and padding."""

from typing import Any

import jax
import jax.numpy as jnp

MASKED_LOGIT = -1e30
"""The logit of a column that contains no word. Unlike -inf, it keeps gradients finite."""


def ceil_divide(dividend: Any, divisor: int) -> Any:
    """Returns ⌈dividend / divisor⌉, for an integer or an array of integers."""
    return (dividend + divisor - 1) // divisor


def pad_to_multiple(x: jax.Array, axis: int, multiple: int, value: float = 0) -> jax.Array:
    """Appends `value` along `axis` until the size of that axis is a multiple of `multiple`."""
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % multiple)
    return jnp.pad(x, widths, constant_values=value)


def gather_rows(values: jax.Array, indices: jax.Array) -> jax.Array:
    """Returns `values[indices]`, with zeros for an index past the last row."""
    return jnp.asarray(values).at[indices].get(mode="fill", fill_value=0)
