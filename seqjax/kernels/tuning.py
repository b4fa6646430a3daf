"""Layout hints, sizes and compiler options for other code. None of them changes a value."""

import jax
import jax.numpy as jnp

from seqjax.kernels.cpu import matmul as cpu_matmul
from seqjax.kernels.dispatch import Implementation, choose_variant, get_platform

MAX_UNROLLED_LENGTH = 64
"""Compile time grows with the unrolled length, so a longer scan remains a loop."""
PARTIAL_UNROLL_COUNT = 16


def get_compiler_options() -> dict[str, int]:
    """Returns XLA's options for a training step.

    On CUDA, XLA would concatenate the operands of products that share an input. That copies them,
    and gives a padded vocabulary an unaligned size again.
    """
    return {"xla_gpu_dot_merger_threshold_mb": 0} if get_platform() == "cuda" else {}


def transpose_operand(x: jax.Array) -> jax.Array:
    """Returns `x.mT`, for use as an operand of a product."""
    return choose_variant(None, jnp.matrix_transpose, cpu=cpu_matmul.transpose_operand)(x)


def flatten_positions(x: jax.Array) -> jax.Array:
    """Returns `x` as [N, D] with `gpu`, for a computation on each row, and otherwise unchanged.

    Given separate batch and time axes, XLA makes the batch the minor axis on a GPU, and transposes
    around every product.
    """
    return x.reshape(-1, x.shape[-1]) if choose_variant(None, False, gpu=True) else x


def prevent_cpu_fusion(x: jax.Array) -> jax.Array:
    """Returns `x`, which the `cpu` implementation computes apart from its consumers."""
    return jax.lax.optimization_barrier(x) if choose_variant(None, False, cpu=True) else x


def get_unroll_count(length: int, implementation: Implementation | None = None) -> int:
    """Returns `unroll` for a scan of `length` small steps, whose launches would stall a GPU."""
    count = length if length <= MAX_UNROLLED_LENGTH else PARTIAL_UNROLL_COUNT
    return choose_variant(implementation, 1, gpu=count)


def get_group_block_size(position_count: int, group_count: int) -> int:
    """Returns B for `multiply_grouped`. With `gpu`, every block copies its group's rows."""
    power_of_two = 2 ** (position_count // group_count).bit_length()
    return choose_variant(None, 16, gpu=min(max(power_of_two, 16), 128))
