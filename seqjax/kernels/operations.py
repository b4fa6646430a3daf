"""The operations. Each takes an `implementation`, for which None is the selected one.

Products read their operands in the compute dtype (see `precision`) and sum in float32.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from seqjax.kernels import recurrent_vjp
from seqjax.kernels.cpu import grouped_matmul as cpu_grouped_matmul
from seqjax.kernels.cpu import matmul as cpu_matmul
from seqjax.kernels.cpu import row_update as cpu_row_update
from seqjax.kernels.cpu import softmax as cpu_softmax
from seqjax.kernels.dispatch import Implementation, choose_variant
from seqjax.kernels.gpu import attention as gpu_attention
from seqjax.kernels.gpu import matmul as gpu_matmul
from seqjax.kernels.gpu import row_update as gpu_row_update
from seqjax.kernels.gpu import softmax as gpu_softmax
from seqjax.kernels.recurrent_vjp import Schedule
from seqjax.kernels.reference import (
    attention,
    matmul,
    recurrent_scan,
    rnn_cells,
    row_update,
    softmax,
)
from seqjax.kernels.reference.attention import AttentionMask, WeightTransform
from seqjax.kernels.reference.recurrent_scan import StateResets
from seqjax.kernels.reference.rnn_cells import Cell, State
from seqjax.kernels.reference.row_update import Step, UniqueRows
from seqjax.kernels.tuning import get_unroll_count

type _Choice = Implementation | None


def multiply_matrices(
    a_NK: jax.Array, b_KM: jax.Array, *, implementation: _Choice = None
) -> jax.Array:
    """Returns `a @ b` in float32. Both arguments have the same leading axes."""
    variants = matmul.multiply_matrices, cpu_matmul.multiply_matrices, gpu_matmul.multiply_matrices
    return choose_variant(implementation, *variants)(a_NK, b_KM)


def multiply_transposed(
    a_ND: jax.Array, rows_MD: jax.Array, *, implementation: _Choice = None
) -> jax.Array:
    """Returns `a @ rows.mT` in float32. Both arguments have the same leading axes."""
    return choose_variant(
        implementation,
        matmul.multiply_transposed,
        cpu_matmul.multiply_transposed,
        gpu_matmul.multiply_transposed,
    )(a_ND, rows_MD)


def apply_linear(
    x_NK: jax.Array, kernel_KM: jax.Array, bias_M: jax.Array, *, implementation: _Choice = None
) -> jax.Array:
    """Returns the activation `x @ kernel + bias`: in the compute dtype with `gpu`, else float32."""
    variants = matmul.apply_linear, cpu_matmul.apply_linear, gpu_matmul.apply_linear
    return choose_variant(implementation, *variants)(x_NK, kernel_KM, bias_M)


def multiply_grouped(
    hidden_IBD: jax.Array,
    table_PSD: jax.Array,
    groups_I: jax.Array,
    count: jax.Array,
    *,
    implementation: _Choice = None,
) -> jax.Array:
    """Returns `hidden[i] @ table[groups[i]].T`, [I, B, S]. Blocks from `count` on are undefined."""
    return choose_variant(
        implementation,
        matmul.multiply_grouped,
        cpu_grouped_matmul.multiply_grouped,
        gpu_matmul.multiply_grouped,
    )(hidden_IBD, table_PSD, groups_I, count)


def compute_log_partition(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    active_N: jax.Array | None = None,
    capacity: int | None = None,
    *,
    implementation: _Choice = None,
) -> jax.Array:
    """Returns log Z = logsumexp(hidden @ table.T + bias), [N].

    Args:
      active_N: the positions at which the result is defined. None means all.
      capacity: the expected number of active positions. More cost time, never exactness.
    """
    size = len(hidden_ND)
    active_N = jnp.ones(size, bool) if active_N is None else active_N
    return choose_variant(
        implementation,
        softmax.compute_log_partition,
        cpu_softmax.compute_log_partition,
        gpu_softmax.compute_log_partition,
    )(hidden_ND, table_VD, bias_V, active_N, min(capacity or size, size))


def compute_cross_entropy(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    targets_N: jax.Array,
    weights_N: jax.Array,
    capacity: int | None = None,
    smoothing: float = 0.0,
    *,
    implementation: _Choice = None,
) -> jax.Array:
    """Returns the sum of weight * (log Z - the target's logit), for hidden @ table.T + bias.

    Args:
      weights_N: constants; 0 for a position that does not count.
      capacity: the expected number of non-zero weights. More cost time, never exactness.
      smoothing: the fraction of the target's logit that is replaced by the mean logit.
    """
    capacity = min(capacity or len(hidden_ND), len(hidden_ND))
    return choose_variant(
        implementation,
        softmax.compute_cross_entropy,
        cpu_softmax.compute_cross_entropy,
        gpu_softmax.compute_cross_entropy,
    )(hidden_ND, table_VD, bias_V, targets_N, weights_N, capacity, smoothing)


def scan_recurrent(
    cell: Cell,
    kernel_HG: jax.Array,
    bias_G: jax.Array,
    x_TBG: jax.Array,
    state: State,
    resets: StateResets | None = None,
    *,
    implementation: _Choice = None,
) -> tuple[jax.Array, State]:
    """Runs `cell` over the projected inputs. Returns the outputs [T, B, H] and the last state."""
    unroll = get_unroll_count(len(x_TBG), implementation)
    cpu_schedule = Schedule(cpu_matmul.LAYOUT, rnn_cells.activate_gates_jointly)
    gpu_schedule = Schedule(
        gpu_matmul.LAYOUT, rnn_cells.activate_gates_separately, unroll, recomputes=True
    )
    return choose_variant(
        implementation,
        recurrent_scan.scan_recurrent,
        functools.partial(recurrent_vjp.scan_recurrent, cpu_schedule),
        functools.partial(recurrent_vjp.scan_recurrent, gpu_schedule),
    )(cell, kernel_HG, bias_G, jnp.float32(x_TBG), jax.tree.map(jnp.float32, state), resets)


def compute_attention(
    queries_BHTK: jax.Array,
    keys_BHKS: jax.Array,
    values_BHSK: jax.Array,
    mask: AttentionMask,
    causal: bool = False,
    transform_weights: WeightTransform | None = None,
    *,
    implementation: _Choice = None,
) -> jax.Array:
    """Returns softmax(q · k / √K) @ values, [B, T, H, K]; zeros for a query that has no key.

    Args:
      causal: whether query t attends to no key after key t. `mask.last_keys` must then be None.
      transform_weights: applied to the weights [B, H, T, S], as dropout is. Without it and
        `mask.dense`, the `gpu` implementation stores no weights.
    """
    return choose_variant(
        implementation,
        attention.compute_attention,
        functools.partial(attention.compute_attention, multiply=cpu_matmul.multiply_matrices),
        gpu_attention.compute_attention,
    )(queries_BHTK, keys_BHKS, values_BHSK, mask, causal, transform_weights)


def add_rows(
    table: jax.Array, ids: jax.Array, values: jax.Array, *, implementation: _Choice = None
) -> jax.Array:
    """Adds `values[n]` to the row `ids[n]`, or to each of them if `ids` is [N, P]."""
    add = choose_variant(implementation, row_update.add_rows, cpu=cpu_row_update.add_rows)
    return add(table, ids, values)


def sum_repeated_rows(
    ids_N: jax.Array, values: jax.Array, row_count: int, *, implementation: _Choice = None
) -> UniqueRows:
    """Sums the values of equal ids, for `update_rows` of the same implementation."""
    variants = row_update.sum_repeated_rows, cpu_row_update.sum_repeated_rows
    return choose_variant(implementation, *variants)(ids_N, values, row_count)


def update_rows(
    step: Step,
    table: jax.Array,
    state: Any,
    gradient: UniqueRows,
    *,
    implementation: _Choice = None,
) -> tuple[jax.Array, Any]:
    """Applies `step` to the rows in `gradient` and to their `state`. No other row changes."""
    variants = row_update.update_rows, cpu_row_update.update_rows, gpu_row_update.update_rows
    return choose_variant(implementation, *variants)(step, table, state, gradient)
