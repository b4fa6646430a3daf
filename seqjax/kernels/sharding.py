"""Keeps layers fast under `vmap` and on several devices."""

import jax
from jax.sharding import PartitionSpec

AXIS = "devices"
"""The name of the mesh's one axis."""


def count_shards() -> int:
    """Returns the number of devices over which the batch is sharded."""
    mesh = jax.sharding.get_abstract_mesh()
    return mesh.shape[AXIS] if AXIS in mesh.auto_axes else 1


def shard_along_axis(x: jax.Array, axis: int = 0) -> jax.Array:
    """Shards `axis` of `x` over the devices, if the batch is sharded."""
    if count_shards() == 1:
        return x
    return jax.lax.with_sharding_constraint(x, PartitionSpec(*[None] * axis, AXIS))


@jax.custom_batching.custom_vmap
def reduce_max_over_vmap(count: jax.Array) -> jax.Array:
    """Returns the maximum of `count` over the `vmap` axis, or `count` itself outside `vmap`.

    With a batched loop bound or predicate, `vmap` would run every branch and select over the whole
    state. Work beyond a run's own `count` must have no effect.
    """
    return count


reduce_max_over_vmap.def_vmap(lambda _, __, count: (reduce_max_over_vmap(count.max(0)), False))
