"""Row updates in chunks that stay in the cache, at the cost of the rows that were read."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from seqjax.kernels.reference import row_update as reference
from seqjax.kernels.reference.row_update import Step, UniqueRows, gather_state, scatter_state
from seqjax.kernels.shapes import ceil_divide
from seqjax.kernels.sharding import reduce_max_over_vmap

CHUNK_SIZE = 2**15
"""About this many numbers are updated at a time."""
SMALL_TABLE_SIZE = 2**22
"""Up to this many numbers, one masked pass over a table costs less than gathering its rows."""


def add_rows(table: jax.Array, ids: jax.Array, values: jax.Array) -> jax.Array:
    """Scatters one column of two-dimensional `ids` at a time, so `values` is never repeated."""
    if ids.ndim == 1:
        return reference.add_rows(table, ids, values)
    values = values[:, None]  # With the middle axis of XLA's scatter, the loop copies nothing.
    return jax.lax.scan(
        lambda table, ids_N: (table.at[ids_N[:, None]].add(values, mode="drop"), None), table, ids.T
    )[0]


def sum_repeated_rows(ids_N: jax.Array, values: jax.Array, row_count: int) -> UniqueRows:
    """Lists the distinct rows first, so that `update_rows` can stop after the last of them."""
    size, first_N = min(len(ids_N), row_count), reference.find_first_occurrences(ids_N, row_count)
    ranks_N = jnp.cumsum(first_N == jnp.arange(len(ids_N))) - 1
    indices_N = ranks_N.at[first_N].get(mode="fill", fill_value=size)
    unique_ids = jnp.full(size, row_count).at[indices_N].set(ids_N, mode="drop")
    return UniqueRows(unique_ids, jax.ops.segment_sum(values, indices_N, size), by_id=False)


def update_rows(
    step: Step, table: jax.Array, state: Any, gradient: UniqueRows
) -> tuple[jax.Array, Any]:
    if gradient.by_id and table.size <= SMALL_TABLE_SIZE:
        return reference.update_rows(step, table, state, gradient)
    # XLA copies the whole table for a scatter of a single row.
    chunk_size = max(2, min(len(gradient.ids), CHUNK_SIZE // math.prod(table.shape[1:])))

    def update_chunk(chunk_index: jax.Array, current: Any) -> Any:
        indices = chunk_index * chunk_size + jnp.arange(chunk_size)
        ids = gradient.ids.at[indices].get(mode="fill", fill_value=len(table))
        # Scalars in the state count steps, so every chunk must start from their old values.
        start = jax.tree.map(lambda now, old: now if now.ndim else old, current, (table, state))
        values = gradient.values.at[ids if gradient.by_id else indices].get(mode="clip")
        rows, row_state = gather_state(start, ids)
        stepped = jax.lax.optimization_barrier(step(rows, row_state, values))
        return scatter_state(current, ids, stepped)

    row_count = reduce_max_over_vmap(jnp.maximum((gradient.ids < len(table)).sum(), 1))
    return jax.lax.fori_loop(0, ceil_divide(row_count, chunk_size), update_chunk, (table, state))
