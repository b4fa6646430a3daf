"""Grouped products in chunks that stay in the cache, at the cost of the blocks in use."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from seqjax.kernels.cpu.matmul import transpose_operand
from seqjax.kernels.precision import multiply_to_float32
from seqjax.kernels.shapes import ceil_divide, gather_rows
from seqjax.kernels.sharding import reduce_max_over_vmap

CHUNK_SIZE = 2**19
"""About this many numbers of the table are gathered at a time."""


@jax.custom_vjp
def multiply_grouped(
    hidden_IBD: jax.Array, table_PSD: jax.Array, groups_I: jax.Array, count: jax.Array
) -> jax.Array:
    def multiply_chunk(indices_K: jax.Array, logits_ISB: jax.Array) -> jax.Array:
        operands = table_PSD[groups_I[indices_K]], transpose_operand(hidden_IBD[indices_K])
        return logits_ISB.at[indices_K].set(multiply_to_float32(*operands), mode="drop")

    zeros_ISB = jnp.zeros((len(groups_I), table_PSD.shape[1], hidden_IBD.shape[1]))
    return _fold_chunks(multiply_chunk, zeros_ISB, table_PSD, count).mT


def _backward(inputs: Any, d_logits_IBS: jax.Array) -> tuple[Any, ...]:
    hidden_IBD, table_PSD, groups_I, count = inputs

    def multiply_chunk(indices_K: jax.Array, totals: Any) -> Any:
        d_KBS, groups_K = gather_rows(d_logits_IBS, indices_K), groups_I[indices_K]
        d_hidden_KBD = multiply_to_float32(d_KBS, table_PSD[groups_K])
        d_table_KSD = multiply_to_float32(transpose_operand(d_KBS), hidden_IBD[indices_K])
        return (
            totals[0].at[indices_K].set(d_hidden_KBD, mode="drop"),
            totals[1].at[groups_K].add(d_table_KSD),
        )

    zeros = jnp.zeros_like(hidden_IBD), jnp.zeros_like(table_PSD)
    return *_fold_chunks(multiply_chunk, zeros, table_PSD, count), None, None


multiply_grouped.defvjp(lambda *inputs: (multiply_grouped(*inputs), inputs), _backward)


def _fold_chunks(
    body: Callable[..., Any], initial: Any, table_PSD: jax.Array, count: jax.Array
) -> Any:
    size = max(2, min(CHUNK_SIZE // table_PSD[0].size, len(table_PSD) // 4))
    return jax.lax.fori_loop(
        0,
        reduce_max_over_vmap(ceil_divide(count, size)),
        lambda index, value: body(index * size + jnp.arange(size), value),
        initial,
    )
