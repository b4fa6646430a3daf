"""Where a program's arrays lie: on one device, spread by batch row, or spread by run."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from seqjax.kernels import AXIS
from seqjax.training.step import Inputs, State

Init = Callable[[Inputs], State]
Advance = Callable[..., tuple[State, jax.Array]]

_stack_on_device = jax.jit(jnp.stack)


@dataclasses.dataclass(frozen=True)
class Placement:
    """One run on one device. `plain` is always the shapes of one run's state.

    Attributes:
      target_devices: compile-only devices to use instead of `jax.devices()`.
    """

    target_devices: tuple[jax.Device, ...] | None = dataclasses.field(default=None, kw_only=True)

    def wrap(self, init: Init, advance: Advance, plain: State) -> tuple[Any, Any]:
        """The two functions of `seqjax.training.step`, jitted for placed arrays."""
        return jax.jit(init), jax.jit(advance, donate_argnums=0)

    def inputs(self, runs: list[Inputs]) -> Inputs:
        """Places the inputs of each run."""
        return runs[0]

    def state(self, runs: list[State]) -> State:
        """Places a copy of the state of each run."""
        return jax.tree.map(jnp.array, runs[0])

    def fetch(self, tree: Any, plain: Any, run: int) -> Any:
        """One run's share of some placed arrays. It may be a view, good until the next step."""
        return tree


@dataclasses.dataclass(frozen=True)
class _Meshed(Placement):
    devices: int

    @functools.cached_property
    def mesh(self) -> Mesh:
        return Mesh((self.target_devices or jax.devices())[: self.devices], AXIS)

    def _put(self, x: Any, spec: P) -> jax.Array:
        x = np.asarray(x)
        sharding = NamedSharding(self.mesh, spec)
        return jax.make_array_from_callback(x.shape, sharding, lambda part: x[part].copy())

    def _put_input(self, x: Any, spec: P) -> jax.Array:
        """Like `_put`, without a host transfer for a device array. Every host passes all of `x`."""
        if not isinstance(x, jax.Array):
            return self._put(x, spec)
        sharding = NamedSharding(self.mesh, spec)
        indices = sharding.addressable_devices_indices_map(x.shape)
        shards = [jax.device_put(x[index], device) for device, index in indices.items()]
        return jax.make_array_from_single_device_arrays(x.shape, sharding, shards, dtype=x.dtype)


@dataclasses.dataclass(frozen=True)
class DataParallel(_Meshed):
    """One run, with each batch spread over the devices.

    The program is the one that a single device runs, partitioned by the compiler. So it draws the
    same dropout masks and noise, and sums repeated rows over the whole batch.

    Attributes:
      shard_tables: whether vocabulary tables and their optimizer state are spread by row. Between
        dispatches they are padded to a multiple of the devices.
    """

    shard_tables: bool

    def _specs(self, state: State) -> State:
        def spec(path: Any, x: Any) -> P:
            is_table = any(getattr(part, "key", None) in ("rows", "table") for part in path)
            return P(AXIS) if self.shard_tables and is_table and x.ndim else P()

        params, moments = jax.tree.map_with_path(spec, state[:2])
        return State(params, moments, jax.tree.map(lambda _: P(AXIS), state.carried))

    def _padded(self, state: State, pad: Callable[..., Any]) -> State:
        def padded(x: Any, spec: P) -> Any:
            extra = -len(x) % self.devices if spec else 0
            return pad(x, [(0, extra)] + [(0, 0)] * (x.ndim - 1)) if extra else x

        return jax.tree.map(padded, state, self._specs(state))

    def wrap(self, init: Init, advance: Advance, plain: State) -> tuple[Any, Any]:
        shardings = jax.tree.map(functools.partial(NamedSharding, self.mesh), self._specs(plain))

        def spread_advance(state: State, *inputs: Any) -> tuple[State, jax.Array]:
            with jax.sharding.use_abstract_mesh(self.mesh.abstract_mesh):
                state, log = advance(_trimmed(state, plain), *inputs)
            return self._padded(state, jnp.pad), log

        outputs = shardings, NamedSharding(self.mesh, P())
        return (
            jax.jit(lambda inputs: self._padded(init(inputs), jnp.pad), out_shardings=shardings),
            jax.jit(spread_advance, donate_argnums=0, out_shardings=outputs),
        )

    def inputs(self, runs: list[Inputs]) -> Inputs:
        batches = jax.tree.map(lambda x: self._put_input(x, P(None, AXIS)), runs[0].batches)
        return runs[0]._replace(batches=batches)

    def state(self, runs: list[State]) -> State:
        return jax.tree.map(self._put, self._padded(runs[0], np.pad), self._specs(runs[0]))

    def fetch(self, tree: Any, plain: Any, run: int) -> Any:
        def gather(x: jax.Array) -> np.ndarray:
            here = x.is_fully_addressable or x.is_fully_replicated
            return np.asarray(x) if here else multihost_utils.process_allgather(x, tiled=True)

        return _trimmed(jax.tree.map(gather, tree), plain)


def _trimmed(tree: Any, plain: Any) -> Any:
    return jax.tree.map(lambda x, like: x[: like.shape[0]] if x.ndim else x, tree, plain)


@dataclasses.dataclass(frozen=True)
class Packed(_Meshed):
    """`width` runs side by side under `vmap`, an equal share on each device.

    Copies of the last run fill the lanes that are left over.
    """

    width: int

    def wrap(self, init: Init, advance: Advance, plain: State) -> tuple[Any, Any]:
        def lanes(function: Callable[..., Any], *axes: int | None) -> Any:
            specs = tuple(P() if axis is None else P(AXIS) for axis in axes)
            mapped = jax.vmap(function, axes)
            return jax.shard_map(
                mapped, mesh=self.mesh, in_specs=specs, out_specs=P(AXIS), check_vma=False
            )

        return (
            jax.jit(lanes(init, 0), out_shardings=NamedSharding(self.mesh, P(AXIS))),
            jax.jit(lanes(advance, 0, 0, None, None), donate_argnums=0),
        )

    def _map_lanes(self, function: Callable[..., jax.Array], runs: list[Any]) -> Any:
        return jax.tree.map(function, *runs, *runs[-1:] * (self.width - len(runs)))

    def inputs(self, runs: list[Inputs]) -> Inputs:
        def stack_leaves(*leaves: Any) -> jax.Array:
            stack = _stack_on_device if isinstance(leaves[0], jax.Array) else np.stack
            return self._put_input(stack(leaves), P(AXIS))

        return self._map_lanes(stack_leaves, runs)

    def state(self, runs: list[State]) -> State:
        return self._map_lanes(lambda *leaves: self._put(np.stack(leaves), P(AXIS)), runs)

    def fetch(self, tree: Any, plain: Any, run: int) -> Any:
        # JAX keeps an array's copy on the host, so the runs of a pack share one transfer.
        return jax.tree.map(lambda x: np.asarray(np.asarray(x)[run]), tree)


def place(devices: int, shard_tables: bool = False, runs: int = 1) -> Placement:
    """The placement of `runs` runs that train together on the first `devices` devices."""
    if runs > 1:
        lanes = -(-runs // devices)
        used = -(-runs // lanes)
        return Packed(used, used * lanes)
    return DataParallel(devices, shard_tables) if devices > 1 else Placement()
