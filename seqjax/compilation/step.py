"""Compiles the training dispatch of a task for a target device, without allocating its state."""

import contextlib
import dataclasses
import functools
import importlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import jax
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from seqjax.compilation.hlo import StepCounts, count_step_operations
from seqjax.compilation.targets import Target, find_cuda_plugin, get_target
from seqjax.kernels import select_implementation
from seqjax.schema import Config
from seqjax.training import engine
from seqjax.training.placement import Placement
from seqjax.training.step import Inputs, Recipe
from seqjax.training.task import Task


class CompiledStep(NamedTuple):
    """A training dispatch, compiled for a target. Sizes are in bytes, on each device.

    Attributes:
      hlo: the optimized HLO.
      argument_bytes: the parameters, the optimizer state and the batches of a dispatch.
      temporary_bytes: activations, gradients and workspaces.
      best_params_bytes: the copies of the best parameters that runs with validation data keep.
    """

    hlo: str
    counts: StepCounts
    argument_bytes: int
    temporary_bytes: int
    best_params_bytes: int

    @property
    def total_bytes(self) -> int:
        return self.argument_bytes + self.temporary_bytes + self.best_params_bytes


def compile_step(
    task: Task,
    configs: Sequence[Config],
    target: str = "h100",
    *,
    kernels: Literal["auto", "reference", "cpu", "gpu"] = "auto",
    setup: engine.Setup | None = None,
) -> CompiledStep:
    """Compiles the function that `engine.Engine` would run on `target`.

    Args:
      task: the task of `configs`, from `seqjax.tasks.registry.Tasks`.
      configs: a run, or the runs of a pack.
      target: a key of `seqjax.compilation.targets.TARGETS`.
      kernels: the value of `launch.kernels`.
      setup: the recipe, device count and pack width. The default packs `configs` on one device.

    Raises:
      InputError: if `target` is unknown or the cuda extra is missing.
    """
    setup = setup or engine.Setup(Recipe.of(configs), width=len(configs))
    devices = _create_compile_only_devices(get_target(target), setup.devices)
    placement = dataclasses.replace(setup.create_placement(configs[0]), target_devices=devices)
    # A real run must never load this executable, which is not autotuned, from a shared cache.
    no_cache_writes = _override_jax_option("jax_persistent_cache_min_compile_time_secs", math.inf)
    with select_implementation(kernels, platform="cuda"), no_cache_writes:
        dispatch = engine.build_dispatch(task, setup.recipe, placement, setup.batch_parts)
        inputs = _get_abstract_inputs(dispatch.example, placement, devices)
        compiled = dispatch.compile_advance(dispatch.init.lower(inputs), inputs)
    hlo, memory = compiled.as_text(), compiled.memory_analysis()
    assert hlo and memory
    return CompiledStep(
        hlo,
        count_step_operations(hlo),
        memory.argument_size_in_bytes,
        memory.temp_size_in_bytes,
        engine.count_best_params_bytes(task, dispatch.plain) * setup.width,
    )


def _get_abstract_inputs(
    example: Inputs, placement: Placement, devices: tuple[jax.Device, ...]
) -> Inputs:
    """Returns the shapes and shardings that `placement.inputs` would give on `devices`."""
    if mesh := getattr(placement, "mesh", None):
        # Placing the inputs on one local device reveals their shapes and partition specs.
        changes: dict[str, Any] = {"devices": 1, "target_devices": None}
        example = dataclasses.replace(placement, **changes).inputs([example])

    def describe_array(array: Any) -> jax.ShapeDtypeStruct:
        sharding = None
        if not mesh:
            sharding = NamedSharding(Mesh(devices, "device"), PartitionSpec())
        elif isinstance(local_sharding := getattr(array, "sharding", None), NamedSharding):
            sharding = NamedSharding(mesh, local_sharding.spec)
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
        return jax.ShapeDtypeStruct(array.shape, dtype, sharding=sharding)

    return jax.tree.map(describe_array, example)


@functools.cache
def _create_compile_only_devices(target: Target, count: int) -> tuple[jax.Device, ...]:
    plugin_name = find_cuda_plugin()
    create_topology = functools.partial(
        topologies.get_topology_desc,
        platform="cuda",
        target_config=target.xla_config,
        topology=f"1x1x{count}",
    )
    jax.devices()  # Registers the plugins.
    try:
        return tuple(create_topology().devices)
    except NotImplementedError:
        # Without a driver, the plugin registers only if CUDA is not among the requested platforms.
        with _override_jax_option("jax_platforms", "cpu"):
            importlib.import_module(plugin_name).initialize()
        return tuple(create_topology().devices)


@contextlib.contextmanager
def _override_jax_option(name: str, value: Any) -> Iterator[None]:
    previous = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, previous)
