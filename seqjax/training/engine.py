"""The compiled program and the state of the runs that train together."""

import functools
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from seqjax import devices, kernels
from seqjax.allocator import no_collection
from seqjax.config import flatten, validate
from seqjax.errors import InputError
from seqjax.schema import Config
from seqjax.training import hosts, step
from seqjax.training.placement import Placement, place
from seqjax.training.step import MAX_STEPS, Inputs, Recipe, State
from seqjax.training.task import Task


class Setup(NamedTuple):
    """How runs are to be trained: by which program, on how many devices, how many side by side."""

    recipe: Recipe
    devices: int = 1
    width: int = 1

    @property
    def batch_parts(self) -> int:
        """The number of equal parts into which a run's batch is split."""
        return self.recipe.micro_batches * (self.devices if self.width == 1 else 1)

    def create_placement(self, config: Config) -> Placement:
        return place(self.devices, config.train.shard_tables, self.width)


class Dispatch(NamedTuple):
    """The jitted functions of a placement, with one run's unplaced inputs and state shapes."""

    init: Any
    advance: Any
    example: Inputs
    plain: State

    def compile_advance(self, init: jax.stages.Lowered, inputs: Inputs) -> jax.stages.Compiled:
        """Compiles `advance` for the state that `init` returns, and for placed `inputs`."""
        return self.advance.lower(init.out_info, inputs, 0, 0).compile(
            kernels.get_compiler_options()
        )


def build_dispatch(task: Task, recipe: Recipe, placement: Placement, parts: int) -> Dispatch:
    """Returns the functions that training runs. Allocates no state."""
    config = validate({"train.steps": 1})
    example = Inputs.of(config, recipe, _batches(task, parts, 0, 1, 0), np.zeros(MAX_STEPS))
    plain_init = jax.jit(functools.partial(step.init, task, recipe))
    plain = plain_init.eval_shape(example)
    init, advance = placement.wrap(plain_init, functools.partial(step.advance, task, recipe), plain)
    return Dispatch(init, advance, example, plain)


def count_best_params_bytes(task: Task, plain: State) -> int:
    """Returns the size of the copy of its best parameters that a run keeps on the device."""
    return _bytes(plain.params) if task.validates else 0


class _Program(NamedTuple):
    init: Callable[[Inputs], State]
    advance: Callable[..., tuple[State, jax.Array]]
    plain: State
    memory: int


@functools.lru_cache(maxsize=16)
@no_collection()
def _compile(task: Task, recipe: Recipe, placement: Placement, parts: int) -> _Program:
    """Runs that differ only in traced values get the same program, in any order and number."""
    dispatch = build_dispatch(task, recipe, placement, parts)
    _check_fit(_bytes(dispatch.plain) // parts)
    placed = placement.inputs([dispatch.example])
    init = dispatch.init.lower(placed)
    with ThreadPoolExecutor(1) as pool:  # XLA compiles one while Python traces the other.
        compiling = pool.submit(init.compile)
        compiled = dispatch.compile_advance(init, placed)
    use = compiled.memory_analysis()
    memory = use.argument_size_in_bytes + use.temp_size_in_bytes if use else 0
    return _Program(compiling.result(), compiled, dispatch.plain, memory)


def _bytes(tree: Any) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(tree))


def _check_fit(needed: int) -> None:
    advice = "make the model, the vocabulary or the batch smaller, or raise train.micro_batches"
    devices.check_memory(needed, "training", advice)


class Engine:
    """Trains runs in step with each other. On several hosts, the others repeat each call.

    Attributes:
      shapes: the shapes of one run's state.
      memory: the bytes that training needs on each device.
      compile_seconds: the time that it took to compile and to make the first state.
    """

    def __init__(self, task: Task, configs: list[Config], setup: Setup) -> None:
        hosts.tell("open", json.dumps([flatten(configs[0]), setup]), task.data_hash)
        start = time.perf_counter()
        self._task, self._configs, self._recipe = task, configs, setup.recipe
        self._placement = setup.create_placement(configs[0])
        self._parts = setup.batch_parts
        self._program = _compile(task, setup.recipe, self._placement, self._parts)
        self.shapes, self.memory = self._program.plain, self._program.memory
        _check_fit(self.memory + count_best_params_bytes(task, self.shapes))
        inputs = self._inputs(0, 1, np.zeros((len(configs), MAX_STEPS)))
        self._state = jax.block_until_ready(self._program.init(inputs))
        if task.has_origin:
            states = [
                self._placement.fetch(self._state, self.shapes, n) for n in range(len(configs))
            ]
            started = [state._replace(params=task.start(state.params)) for state in states]
            self._state = self._placement.state(started)
        self.compile_seconds = time.perf_counter() - start

    def load(self, leaves: list[list[np.ndarray]]) -> None:
        """Replaces the state. Each run's is given by its leaves."""
        hosts.tell("load", leaves)
        del self._state
        structure = jax.tree.structure(self.shapes)
        self._state = self._placement.state(
            [jax.tree.unflatten(structure, each) for each in leaves]
        )

    def advance(self, first: int, size: int, factors_RK: np.ndarray) -> Callable[[], np.ndarray]:
        """Queues `size` steps from step `first`, with each run's schedule for `MAX_STEPS` steps.

        Returns a function that waits for them, and gives each step's `Tally`, [runs, size, 3].
        """
        hosts.tell("advance", first, size, factors_RK)
        inputs = self._inputs(first, size, factors_RK)
        self._state, log = self._program.advance(self._state, inputs, first, size)
        return lambda: np.asarray(log, np.float64).reshape(-1, *log.shape[-2:])[:, :size]

    def state(self, run: int) -> State:
        """A run's state. It is good until the next step."""
        hosts.tell("state", run)
        return self._placement.fetch(self._state, self.shapes, run)

    def params(self, run: int) -> Any:
        """A copy of a run's parameters, on one device."""
        hosts.tell("params", run)
        params = self._placement.fetch(self._state.params, self.shapes.params, run)
        return jax.block_until_ready(_copy(params))

    def _inputs(self, first: int, size: int, factors_RK: np.ndarray) -> Inputs:
        batches = functools.cache(functools.partial(_batches, self._task, self._parts, first, size))
        runs = zip(self._configs, factors_RK, strict=True)
        return self._placement.inputs(
            [Inputs.of(config, self._recipe, batches(config.seed), f_K) for config, f_K in runs]
        )


def _batches(task: Task, parts: int, first: int, size: int, seed: int) -> Any:
    """The batches of a dispatch, padded to `MAX_STEPS`, and to equal `parts` of rows."""
    steps = first + np.arange(size)
    if (batches := task.build_device_batches(steps, seed, MAX_STEPS)) is not None:
        return batches

    def filled(x: np.ndarray) -> np.ndarray:
        rows = x.shape[1]
        whole = np.zeros((MAX_STEPS, rows + -rows % parts, *x.shape[2:]), x.dtype)
        whole[:size, :rows] = x
        return whole

    return jax.tree.map(filled, task.batches(steps, seed))


@jax.jit
def _copy(params: Any) -> Any:
    return jax.tree.map(jnp.copy, params)


def follow(tasks: Callable[[Config], Task]) -> None:
    """What every host but the first does: it repeats the first one's calls, and writes nothing."""
    engine = None
    for call, arguments in hosts.listen():
        if call != "open":
            getattr(engine, call)(*arguments)
            continue
        settings, (recipe, *sizes) = json.loads(arguments[0])
        config, engine = validate(settings), None
        if tasks(config).data_hash != arguments[1]:
            raise InputError(f"{config.data.train} differs from the first host's copy")
        engine = Engine(tasks(config), [config], Setup(Recipe(*recipe), *sizes))
