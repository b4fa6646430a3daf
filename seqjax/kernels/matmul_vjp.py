"""Matrix products whose backward passes read their operands in the compute dtype too."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from seqjax.kernels.precision import cast_to_compute_dtype, multiply_to_float32

type _Pair = tuple[jax.Array, jax.Array]


class Layout(NamedTuple):
    """How a backend transposes the left and the right operand of a product."""

    transpose_left: Callable[[jax.Array], jax.Array] = jnp.matrix_transpose
    transpose_right: Callable[[jax.Array], jax.Array] = jnp.matrix_transpose


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def multiply_matrices(layout: Layout, a_NK: jax.Array, b_KM: jax.Array) -> jax.Array:
    """Returns `a @ b` for float32 arguments."""
    return multiply_to_float32(a_NK, b_KM)


def _forward(layout: Layout, a_NK: jax.Array, b_KM: jax.Array) -> tuple[jax.Array, _Pair]:
    operands = cast_to_compute_dtype(a_NK), cast_to_compute_dtype(b_KM)
    return multiply_to_float32(*operands), operands


def _backward(layout: Layout, operands: _Pair, d_NM: jax.Array) -> _Pair:
    a_NK, b_KM = operands
    return (
        multiply_to_float32(d_NM, layout.transpose_right(b_KM)),
        multiply_to_float32(layout.transpose_left(a_NK), d_NM),
    )


multiply_matrices.defvjp(_forward, _backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def multiply_transposed(layout: Layout, a_ND: jax.Array, rows_MD: jax.Array) -> jax.Array:
    """Returns `a @ rows.mT`. The backward pass transposes only the gradient of the result."""
    return _forward_transposed(layout, a_ND, rows_MD)[0]


def _forward_transposed(
    layout: Layout, a_ND: jax.Array, rows_MD: jax.Array
) -> tuple[jax.Array, _Pair]:
    a_ND, rows_MD = cast_to_compute_dtype(a_ND), cast_to_compute_dtype(rows_MD)
    return multiply_to_float32(a_ND, layout.transpose_right(rows_MD)), (a_ND, rows_MD)


def _backward_transposed(layout: Layout, operands: _Pair, d_NM: jax.Array) -> _Pair:
    a_ND, rows_MD = operands
    d_MN = layout.transpose_left(cast_to_compute_dtype(d_NM))
    return multiply_to_float32(d_NM, rows_MD), multiply_to_float32(d_MN, a_ND)


multiply_transposed.defvjp(_forward_transposed, _backward_transposed)
