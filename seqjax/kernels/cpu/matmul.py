"""Matrix products in the layouts that XLA's fast CPU kernels accept."""

import functools

import jax
import jax.numpy as jnp

from seqjax.kernels import matmul_vjp
from seqjax.kernels.reference import matmul as reference


def transpose_operand(x: jax.Array) -> jax.Array:
    """Returns a transposed copy of `x`.

    XLA folds a transpose into the product that uses it, but its fast CPU kernels take no
    transposed left operand. Copying a small operand costs less than the slower kernel. Those for
    bfloat16 are chosen before the copy is planned, and see it only through a flat array.
    """
    if is_bfloat16_matrix(x):
        return jax.lax.optimization_barrier(x.mT.ravel()).reshape(x.mT.shape)
    return jax.lax.optimization_barrier(x.mT)


def _transpose_right_operand(x: jax.Array) -> jax.Array:
    """Only the bfloat16 kernels need a copy of a transposed right operand."""
    return transpose_operand(x) if is_bfloat16_matrix(x) else x.mT


def is_bfloat16_matrix(x: jax.Array) -> bool:
    return x.dtype == jnp.bfloat16 and x.ndim == 2


LAYOUT = matmul_vjp.Layout(transpose_operand, _transpose_right_operand)
multiply_matrices = functools.partial(matmul_vjp.multiply_matrices, LAYOUT)
multiply_transposed = functools.partial(matmul_vjp.multiply_transposed, LAYOUT)
apply_linear = functools.partial(reference.apply_linear, multiply=multiply_matrices)
