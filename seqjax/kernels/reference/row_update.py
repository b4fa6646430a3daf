"""Updates of some rows of a table and of its optimizer state. An id past the table is no row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

type Step = Callable[[jax.Array, Any, jax.Array], tuple[jax.Array, Any]]
"""(rows, their optimizer state, their gradient) -> (rows, state). It treats each row alone."""


class UniqueRows(NamedTuple):
    """A table's gradient, in which no row occurs twice.

    Attributes:
      ids: [N], the rows. The `cpu` implementation lists the ids that are no row last.
      values: zero for any other row. It follows `ids`, or with `by_id` has the table's shape.
    """

    ids: jax.Array
    values: jax.Array
    by_id: bool


def add_rows(table: jax.Array, ids: jax.Array, values: jax.Array) -> jax.Array:
    return table.at[ids].add(values if ids.ndim == 1 else values[:, None], mode="drop")


def find_first_occurrences(ids_N: jax.Array, row_count: int) -> jax.Array:
    """Returns the first index of each id, or N for no row. It costs far less than a sort."""
    size = len(ids_N)
    first_V = jnp.full(row_count, size).at[ids_N].min(jnp.arange(size), mode="drop")
    return first_V.at[ids_N].get(mode="fill", fill_value=size)


def sum_repeated_rows(ids_N: jax.Array, values: jax.Array, row_count: int) -> UniqueRows:
    """Sums the values of each id at the index of its first occurrence."""
    first_N = find_first_occurrences(ids_N, row_count)
    unique_N = jnp.where(first_N == jnp.arange(len(ids_N)), ids_N, row_count)
    return UniqueRows(unique_N, jax.ops.segment_sum(values, first_N, len(ids_N)), by_id=False)


def update_rows(
    step: Step, table: jax.Array, state: Any, gradient: UniqueRows
) -> tuple[jax.Array, Any]:
    """Steps the whole table, and keeps the result in the listed rows."""
    ids, values, by_id = gradient
    values = values if by_id else add_rows(jnp.zeros_like(table), ids, values)
    is_listed = jnp.zeros((len(table),) + (1,) * (table.ndim - 1), bool)
    is_listed = is_listed.at[ids].set(True, mode="drop")
    return jax.tree.map(
        lambda new, old: jnp.where(is_listed, new, old) if new.ndim else new,
        step(table, state, values),
        (table, state),
    )


def gather_state(tree: Any, ids_N: jax.Array) -> Any:
    """Returns rows `ids_N` of each array in `tree`. A scalar, such as a step count, is kept."""
    return jax.tree.map(lambda x: x.at[ids_N].get(mode="clip") if x.ndim else x, tree)


def scatter_state(tree: Any, ids_N: jax.Array, rows: Any) -> Any:
    """The inverse of `gather_state`."""
    return jax.tree.map(
        lambda x, new: x.at[ids_N].set(new, mode="drop") if x.ndim else new, tree, rows
    )
