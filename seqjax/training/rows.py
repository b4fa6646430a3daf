"""Gradients that hold only the rows of a table that a step read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from seqjax import kernels
from seqjax.kernels import UniqueRows
from seqjax.layers.table import READS, TAPS

Path = tuple[str, ...]


class Rows(NamedTuple):
    """A table's gradient: `values[i]` belongs to the row or rows `ids[i]`.

    `ids` is [N], or [N, P] if P rows share each value. Ids past the table mean no row.
    """

    ids: jax.Array
    values: jax.Array

    def flat(self) -> "Rows":
        """The same gradient with a value for each id."""
        if self.ids.ndim == 1:
            return self
        return Rows(self.ids.ravel(), self.values.repeat(self.ids.shape[1], axis=0))

    def added_to(self, table: jax.Array, factor: jax.Array | float) -> jax.Array:
        """`table + factor * gradient`, in place."""
        return kernels.add_rows(table, self.ids, factor * self.values)

    def summed(self, num_rows: int) -> UniqueRows:
        """The same gradient with each id once."""
        return kernels.sum_repeated_rows(*self.flat(), num_rows)


class Masked(NamedTuple):
    """A gradient of the table's own shape, which is zero but for the rows that are `used`."""

    used: jax.Array
    values: jax.Array

    def summed(self, num_rows: int) -> UniqueRows:
        """The same gradient, with a list of its rows."""
        return UniqueRows(
            jnp.nonzero(self.used, size=num_rows, fill_value=num_rows)[0], self.values, True
        )


Gradients = dict[Path, jax.Array | Rows | Masked | UniqueRows]


def clip_rows(gradient: Any, most: jax.Array | float, num_rows: int) -> Any:
    """Scales down each row whose contributions have lengths that add up to more than `most`.

    Many stale contributions to one row would overshoot, where a sequence of small steps would not.
    A value that several rows share follows the most crowded of them.
    """
    values = gradient.values if isinstance(gradient, Rows | Masked) else gradient
    lengths = jnp.abs(values) if values.ndim == 1 else jnp.sqrt(jnp.square(values).sum(-1))
    if isinstance(gradient, Rows):
        ids_NP = gradient.ids.reshape(len(values), -1)
        totals = jnp.zeros(num_rows).at[ids_NP].add(lengths[:, None], mode="drop")
        lengths = totals.at[ids_NP].get(mode="fill", fill_value=0).max(1)
    factors = jnp.minimum(1, most / lengths)
    values *= factors if values.ndim == 1 else factors[..., None]
    return gradient._replace(values=values) if isinstance(gradient, Rows | Masked) else values


def value_and_gradients(
    apply: Callable[..., Any], params: Any, by_row: bool = True
) -> tuple[jax.Array, Any, Gradients]:
    """Differentiates a Flax loss, keeping the gradient of each `Table` in rows where possible.

    Args:
      apply: a module's `apply`, with all bound but the variables and `mutable`. It returns the
        loss and an auxiliary value.
      params: the parameters to differentiate.
      by_row: false makes every gradient dense. So does, for one table, a call to `whole`.

    Returns:
      The loss, the auxiliary value, and the gradient of each parameter by its path.
    """
    flat = flatten_dict(params)

    def run(dense: dict[Path, jax.Array], taps: dict[Path, Any]) -> tuple[jax.Array, Any]:
        variables = {"params": unflatten_dict(flat | dense), TAPS: unflatten_dict(taps)}
        (loss, aux), reads = apply(variables, mutable=READS)
        return loss, (aux, *(_sort_reads(reads) if by_row else ({}, {})))

    planned = jax.eval_shape(run, {}, {})[1][1]
    taps = {
        (*path[:-1], kind): [
            jnp.zeros(ids.shape[: 1 if kind == "bags" else None] + flat[path].shape[1:])
            for ids in reads
        ]
        for path, kinds in planned.items()
        for kind, reads in kinds.items()
    }
    dense = {path: value for path, value in flat.items() if path not in planned}
    differentiate = jax.value_and_grad(run, (0, 1), has_aux=True)
    (loss, (aux, read, masks)), (gradients, tapped) = differentiate(dense, taps)
    for path, kinds in read.items():
        parts = [
            Rows(ids if kind == "bags" else ids.ravel(), value.reshape(-1, *flat[path].shape[1:]))
            for kind, reads in kinds.items()
            for ids, value in zip(reads, tapped[*path[:-1], kind], strict=True)
        ]
        parts = [part.flat() for part in parts] if len(parts) > 1 else parts
        gradients[path] = jax.tree.map(lambda *each: jnp.concatenate(each), *parts)
    for path, used in masks.items():
        gradients[path] = Masked(used, gradients[path])
    return loss, aux, gradients


def sum_gradients(differentiate: Callable[..., Any], *parts: Any) -> tuple[Any, Gradients]:
    """Calls a function that gives (auxiliary value, gradients) on each slice of `parts` in turn.

    Returns the auxiliary values, stacked, and the sum of the gradients. `Rows` are joined with
    their repeats, which the optimizer then sums over the whole batch.
    """

    def split(gradients: Gradients) -> tuple[Gradients, Gradients]:
        by_row = {path: g for path, g in gradients.items() if isinstance(g, Rows)}
        return {path: g for path, g in gradients.items() if path not in by_row}, dict(by_row)

    def add(total: Gradients, part: Any) -> tuple[Gradients, Any]:
        aux, gradients = differentiate(*part)
        dense, by_row = split(gradients)
        return jax.tree.map(jnp.add, total, dense), (aux, by_row)

    shapes = jax.eval_shape(differentiate, *jax.tree.map(lambda x: x[0], parts))[1]
    zeros = jax.tree.map(jnp.zeros_like, split(shapes)[0])
    total, (aux, by_row) = jax.lax.scan(add, zeros, parts)
    return aux, total | jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), by_row)


def _sort_reads(collections: Any) -> tuple[dict[Path, Any], dict[Path, jax.Array]]:
    """By parameter: the ids of tables that were only looked up, and the used rows of tables that
    were read once, whole, with a mask."""
    tables: dict[Path, dict[str, Any]] = {}
    for (*module, kind), reads in flatten_dict(collections.get(READS, {})).items():
        tables.setdefault((*module, "rows"), {})[kind] = reads
    ids, masks = {}, {}
    for path, reads in tables.items():
        if "whole" not in reads:
            ids[path] = reads
        elif len(reads) == len(reads["whole"]) == 1 and reads["whole"][0] is not None:
            masks[path] = reads["whole"][0]
    return ids, masks
