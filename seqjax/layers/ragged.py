"""Lists of unequal length in an array of fixed size."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from seqjax import kernels

_FEW_LISTS = 64


class Packing(NamedTuple):
    """For each slot: its list, its place in that list, and how many items it stands for.

    A slot that is left over has a weight of 0.
    """

    owners: jax.Array
    places: jax.Array
    weights: jax.Array


def pack(lengths_L: jax.Array, capacity: int, phase: jax.Array) -> Packing:
    """Lays the lists end to end in `capacity` slots.

    If they do not fit, evenly spaced items stand for the rest. With `phase` uniform in [0, 1),
    a weighted sum over the slots is then an unbiased estimate of the sum over all items.
    """
    ends_L = jnp.cumsum(lengths_L)
    total, slots_C = ends_L[-1], jnp.arange(capacity)
    stride = jnp.maximum(total / capacity, 1)
    spaced_C = jnp.minimum(((slots_C + phase) * stride).astype(jnp.int32), total - 1)
    items_C = jnp.where(total > capacity, spaced_C, slots_C)
    is_unrolled = kernels.get_unroll_count(len(lengths_L).bit_length()) > 1
    binary_search = "scan_unrolled" if is_unrolled else "scan"
    method = "compare_all" if len(lengths_L) <= _FEW_LISTS else binary_search
    owners_C = jnp.searchsorted(ends_L[:-1], items_C, side="right", method=method)
    real_C = items_C < total
    places_C = jnp.where(real_C, items_C - (ends_L - lengths_L)[owners_C], 0)
    return Packing(owners_C, places_C, real_C * stride)
