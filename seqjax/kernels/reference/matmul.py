"""Matrix products."""

from collections.abc import Callable

import jax

from seqjax.kernels.precision import multiply_to_float32

type Multiply = Callable[[jax.Array, jax.Array], jax.Array]

multiply_matrices = multiply_to_float32


def multiply_transposed(a_ND: jax.Array, rows_MD: jax.Array) -> jax.Array:
    return multiply_matrices(a_ND, rows_MD.mT)


def apply_linear(
    x_NK: jax.Array, kernel_KM: jax.Array, bias_M: jax.Array, multiply: Multiply = multiply_matrices
) -> jax.Array:
    return multiply(x_NK, kernel_KM) + bias_M


def multiply_grouped(
    hidden_IBD: jax.Array, table_PSD: jax.Array, groups_I: jax.Array, count: jax.Array
) -> jax.Array:
    return multiply_transposed(hidden_IBD, table_PSD[groups_I])
