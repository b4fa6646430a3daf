"""The exact softmax over a table, in blocks of positions.

Blocks bound the memory of the logits. Positions that do not count (padding, or the words of
another adaptive cluster) are moved to the end, and blocks that hold only those are skipped.
"""

from typing import Any

import jax
import jax.numpy as jnp

from seqjax.kernels.cpu.matmul import is_bfloat16_matrix, transpose_operand
from seqjax.kernels.precision import cast_to_compute_dtype, multiply_to_float32
from seqjax.kernels.shapes import ceil_divide, gather_rows
from seqjax.kernels.sharding import reduce_max_over_vmap, shard_along_axis
from seqjax.kernels.softmax_vjp import LossAndGradients, define_cross_entropy

MAX_LOGITS = 2**27
"""The number of logits in one block, down to blocks of `MIN_BLOCK_SIZE` positions."""
MIN_BLOCK_SIZE = 256
CHUNK_WORD_COUNT = 2048
"""log Z takes this many words at a time, whose logits stay in the cache."""


def compute_log_partition(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    active_N: jax.Array,
    capacity: int,
) -> jax.Array:
    size = len(hidden_ND)
    blocks_KB = _split_into_blocks(active_N, len(table_VD), capacity)

    def compute_block(positions_B: jax.Array) -> jax.Array:
        return _compute_block_log_partition(gather_rows(hidden_ND, positions_B), table_VD, bias_V)

    def skip_block(positions_B: jax.Array) -> jax.Array:
        return jnp.zeros(positions_B.shape)

    log_z_KB = jax.lax.map(
        lambda indices_B: jax.lax.cond(indices_B[0] < size, compute_block, skip_block, indices_B),
        blocks_KB,
    )
    return jnp.zeros(size).at[blocks_KB].set(log_z_KB, mode="drop")


def _compute_block_log_partition(
    hidden_BD: jax.Array, table_VD: jax.Array, bias_V: jax.Array
) -> jax.Array:
    word_count = len(table_VD)
    size = ceil_divide(word_count, ceil_divide(word_count, CHUNK_WORD_COUNT))

    def compute_chunk(offset: jax.Array) -> jax.Array:
        start = jnp.minimum(offset, word_count - size)  # The last chunk overlaps the one before it.
        rows, bias = (jax.lax.dynamic_slice_in_dim(x, start, size) for x in (table_VD, bias_V))
        bias = jnp.where(start + jnp.arange(size) < offset, -jnp.inf, bias)
        return jax.nn.logsumexp(hidden_BD @ rows.T + bias, axis=1)

    return jax.nn.logsumexp(jax.lax.map(compute_chunk, jnp.arange(0, word_count, size)), axis=0)


def _compute_loss_and_gradients(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    targets_N: jax.Array,
    weights_N: jax.Array,
    capacity: int,
    smoothing: float,
) -> LossAndGradients:
    """Takes three products and one exponential a logit. The softmax is never written out."""
    size, width = hidden_ND.shape
    # Two more columns make the products do the sums: one adds the bias and gives its gradient,
    # and one, of ones in the table and zeros in the hidden states, gives Z.
    # A rare word's bias is too large for bfloat16, so there a third holds what rounding takes.
    biases = [bias_V]
    if cast_to_compute_dtype(bias_V).dtype != bias_V.dtype:
        rounded_V = jax.lax.reduce_precision(bias_V, exponent_bits=8, mantissa_bits=7)
        biases = [rounded_V, bias_V - rounded_V]
    table_VE = jnp.column_stack([table_VD, *biases, jnp.ones_like(bias_V)])
    hidden_NE = jnp.column_stack([hidden_ND, jnp.ones((size, len(biases))), jnp.zeros(size)])
    table_EV = transpose_operand(cast_to_compute_dtype(table_VE))

    def compute_block(hidden_BE: jax.Array, weights_B: jax.Array) -> tuple[jax.Array, ...]:
        """log Z, the mean row under the softmax, and the gradient of log Z for the table."""
        logits_BV = multiply_to_float32(shard_along_axis(hidden_BE), table_EV)
        top_B = logits_BV.max(1)
        exp_BV = cast_to_compute_dtype(jnp.exp(logits_BV - top_B[:, None]))
        if is_bfloat16_matrix(exp_BV):
            sums_BE = multiply_to_float32(exp_BV, table_VE)
        else:
            sums_BE = transpose_operand(
                jax.lax.optimization_barrier(multiply_to_float32(table_EV, exp_BV.T))
            )
        z_B = sums_BE[:, -1]
        d_table_EV = multiply_to_float32(
            transpose_operand(cast_to_compute_dtype(hidden_BE * (weights_B / z_B)[:, None])), exp_BV
        )
        return jnp.log(z_B) + top_B, sums_BE / z_B[:, None], d_table_EV

    blocks_KB = _split_into_blocks(weights_N != 0, len(table_VD), capacity)

    def add_block(index: jax.Array | int, totals: Any) -> Any:
        positions_B = blocks_KB[index]
        log_z_B, mean_BE, d_table_EV = compute_block(
            gather_rows(hidden_NE, positions_B), gather_rows(weights_N, positions_B)
        )
        return (
            totals[0].at[positions_B].set(log_z_B, mode="drop"),
            totals[1].at[positions_B].set(mean_BE, mode="drop"),
            totals[2] + d_table_EV,
        )

    if blocks_KB.shape == (1, size):
        totals = compute_block(hidden_NE, weights_N)
    else:
        zeros = jnp.zeros(size), jnp.zeros_like(hidden_NE), jnp.zeros(table_EV.shape)
        totals = jax.lax.fori_loop(
            0, reduce_max_over_vmap((blocks_KB[:, 0] < size).sum()), add_block, zeros
        )
    log_z_N, mean_NE, d_table_EV = totals

    rows_NE = table_VE[targets_N]
    if smoothing:
        rows_NE += smoothing * (table_VE.mean(0) - rows_NE)
    loss = weights_N @ (log_z_N - (hidden_NE * rows_NE).sum(1))
    d_hidden_NE = weights_N[:, None] * (mean_NE - rows_NE)
    d_table_VE = jax.lax.optimization_barrier(d_table_EV).T
    if smoothing:
        d_table_VE -= smoothing / len(table_VE) * (weights_N @ hidden_NE)
    d_table_VE = d_table_VE.at[targets_N].add((smoothing - 1) * weights_N[:, None] * hidden_NE)
    return loss, (d_hidden_NE[:, :width], d_table_VE[:, :width], d_table_VE[:, width])


compute_cross_entropy = define_cross_entropy(_compute_loss_and_gradients)


def _split_into_blocks(active_N: jax.Array, num_words: int, capacity: int) -> jax.Array:
    """Returns the active positions in blocks of equal size, padded with N."""
    size = len(active_N)
    block = ceil_divide(
        capacity, ceil_divide(capacity, max(MAX_LOGITS // num_words, MIN_BLOCK_SIZE))
    )
    (positions,) = jnp.nonzero(active_N, size=ceil_divide(size, block) * block, fill_value=size)
    return positions.reshape(-1, block)
