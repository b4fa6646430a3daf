"""Matrix products with layouts left to XLA, and activations in the compute dtype."""

import jax
import jax.numpy as jnp

from seqjax.kernels import matmul_vjp
from seqjax.kernels.precision import cast_to_compute_dtype, multiply_to_float32
from seqjax.kernels.shapes import pad_to_multiple

LAYOUT = matmul_vjp.Layout()
VOCABULARY_ALIGNMENT = 128
"""Products with a multiple of this many words run on the fastest tensor-core kernels."""


def multiply_matrices(a_NK: jax.Array, b_KM: jax.Array) -> jax.Array:
    return matmul_vjp.multiply_matrices(LAYOUT, jnp.float32(a_NK), jnp.float32(b_KM))


def multiply_transposed(a_ND: jax.Array, rows_MD: jax.Array) -> jax.Array:
    return matmul_vjp.multiply_transposed(LAYOUT, jnp.float32(a_ND), jnp.float32(rows_MD))


def multiply_grouped(
    hidden_IBD: jax.Array, table_PSD: jax.Array, groups_I: jax.Array, count: jax.Array
) -> jax.Array:
    """Computes all I blocks in one batched product, whatever `count` is."""
    rows_IWD = pad_to_multiple(table_PSD[groups_I], 1, VOCABULARY_ALIGNMENT)
    return multiply_transposed(hidden_IBD, rows_IWD)[..., : table_PSD.shape[1]]


def apply_linear(x_NK: jax.Array, kernel_KM: jax.Array, bias_M: jax.Array) -> jax.Array:
    """The result and the gradient of `x` have the compute dtype; the other gradients, float32."""
    return _apply_linear(cast_to_compute_dtype(x_NK), kernel_KM, bias_M)


@jax.custom_vjp
def _apply_linear(x_NK: jax.Array, kernel_KM: jax.Array, bias_M: jax.Array) -> jax.Array:
    return _forward(x_NK, kernel_KM, bias_M)[0]


def _forward(
    x_NK: jax.Array, kernel_KM: jax.Array, bias_M: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    kernel_KM = cast_to_compute_dtype(kernel_KM)
    return x_NK @ kernel_KM + cast_to_compute_dtype(bias_M), (x_NK, kernel_KM)


def _backward(operands: tuple[jax.Array, jax.Array], d_NM: jax.Array) -> tuple[jax.Array, ...]:
    x_NK, kernel_KM = operands
    return d_NM @ kernel_KM.T, multiply_to_float32(x_NK.T, d_NM), d_NM.sum(0, dtype=jnp.float32)


_apply_linear.defvjp(_forward, _backward)
