"""The compiled part of training: several steps of one run, as pure functions."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from seqjax.kernels import derive_step_key
from seqjax.layers.dropout import DropoutRates
from seqjax.layers.table import uniform
from seqjax.models.tally import Tally
from seqjax.schema import Config
from seqjax.training import rows
from seqjax.training.optimizer import Optimizer, Rates, is_weight
from seqjax.training.task import Task

MAX_STEPS = 64
"""The most steps in a dispatch."""


class Recipe(NamedTuple):
    """What a program depends on, besides its task. The rest of a config is traced.

    Dropout, weight decay and clipping are in the program if any run that shares it uses them.
    """

    optimizer: str
    beta1: float
    beta2: float
    by_row: bool
    dtype: str
    micro_batches: int
    init_scale: float | None
    dropout: bool
    weight_decay: bool
    clip_norm: bool
    row_clip: bool
    attention_dropout: bool | None = None
    """None if attention weights have the rate of the other dropout in every run."""

    @classmethod
    def of(cls, configs: Sequence[Config]) -> "Recipe":
        """The recipe for runs that differ only in traced values."""
        optim, train = configs[0].optim, configs[0].train
        models = [config.model for config in configs]
        attention_dropout = None
        if any(model.attention_dropout != model.dropout for model in models):
            attention_dropout = any(model.attention_dropout for model in models)
        return cls(
            optim.name,
            optim.beta1,
            optim.beta2,
            optim.row_updates,
            train.dtype,
            train.micro_batches,
            configs[0].model.init_scale,
            dropout=any(model.dropout for model in models),
            weight_decay=any(config.optim.weight_decay for config in configs),
            clip_norm=any(config.optim.clip_norm for config in configs),
            row_clip=any(config.optim.row_clip for config in configs),
            attention_dropout=attention_dropout,
        )

    @property
    def rule(self) -> Optimizer:
        return Optimizer(self.optimizer, self.beta1, self.beta2)


class State(NamedTuple):
    """All that a step changes."""

    params: Any
    optimizer: Any
    carried: Any


class Inputs(NamedTuple):
    """One run's inputs to a dispatch.

    Attributes:
      batches: `MAX_STEPS` batches, stacked.
      factors: the schedule's factor for each.
    """

    batches: Any
    factors: np.ndarray
    seed: Any
    rates: Rates
    dropout: Any

    @classmethod
    def of(cls, config: Config, recipe: Recipe, batches: Any, factors: np.ndarray) -> "Inputs":
        optim = config.optim
        rates = Rates(
            np.float32(optim.learning_rate),
            np.float32(optim.weight_decay) if recipe.weight_decay else None,
            np.float32(optim.clip_norm or np.inf) if recipe.clip_norm else None,
            np.float32(optim.row_clip or np.inf) if recipe.row_clip else None,
        )
        dropout: Any = np.float32(config.model.dropout) if recipe.dropout else None
        if recipe.attention_dropout is not None:
            attention: Any = np.float32(config.model.attention_dropout)
            dropout = DropoutRates(dropout, attention if recipe.attention_dropout else None)
        return cls(batches, factors.astype(np.float32), np.int32(config.seed), rates, dropout)


def init(task: Task, recipe: Recipe, inputs: Inputs) -> State:
    """The state before the first step."""
    carried = task.module.apply({}, task.batch_size, method="initial_state")
    batch = jax.tree.map(lambda x: x[0], inputs.batches)
    key = jax.random.key(inputs.seed)
    params = task.module.init(key, batch, carried, method="loss")["params"]
    if recipe.init_scale:
        keys, draw = optax.tree.split_key_like(key, params), uniform(recipe.init_scale)
        params = jax.tree.map_with_path(
            lambda path, x, key: draw(key, x.shape) if is_weight(path) else x, params, keys
        )
    return State(params, recipe.rule.init(params), carried)


def advance(
    task: Task, recipe: Recipe, state: State, inputs: Inputs, first: jax.Array, size: jax.Array
) -> tuple[State, jax.Array]:
    """Takes `size` steps from step `first`. Returns the state, and each step's `Tally` in a row."""

    def step(index: jax.Array, loop: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        state, log = loop
        batch, factor = jax.tree.map(lambda x: x[index], (inputs.batches, inputs.factors))
        dropout_key, noise_key = jax.random.split(derive_step_key(inputs.seed, first + index))

        def differentiate(batch: Any, carried: Any, dropout_key: jax.Array) -> Any:
            apply = functools.partial(
                task.module.apply,
                batch=batch,
                state=carried,
                dropout_rate=inputs.dropout,
                method="loss",
                rngs={"dropout": dropout_key, "noise": noise_key},
            )
            _, aux, gradients = rows.value_and_gradients(apply, state.params, recipe.by_row)
            return aux, {path: g for path, g in gradients.items() if not _is_frozen(task, path)}

        if recipe.micro_batches > 1:
            differentiate = functools.partial(_accumulate, differentiate, recipe.micro_batches)
        (tally, carried), gradients = differentiate(batch, state.carried, dropout_key)
        rates = inputs.rates._replace(learning_rate=inputs.rates.learning_rate * factor)
        scale = 1 / tally.weight if task.averages_loss else 1.0
        params, moments = recipe.rule.update(state.params, state.optimizer, gradients, rates, scale)
        return State(params, moments, carried), log.at[index].set(jnp.stack(tally))

    mixed = recipe.dtype == "bfloat16"
    with jax.default_matmul_precision("bfloat16") if mixed else contextlib.nullcontext():
        return jax.lax.fori_loop(0, size, step, (state, jnp.zeros((MAX_STEPS, len(Tally._fields)))))


def _is_frozen(task: Task, path: tuple[str, ...]) -> bool:
    return any(path[: len(start)] == start for start in task.frozen)


def _accumulate(differentiate: Any, count: int, batch: Any, carried: Any, key: jax.Array) -> Any:
    """`differentiate`, on a batch cut into `count` parts that are in memory one at a time.

    A part takes every `count`-th row, so it is spread over the devices as the batch is.
    """
    parts = jax.tree.map(
        lambda x: x.reshape(-1, count, *x.shape[1:]).swapaxes(0, 1), (batch, carried)
    )
    (tallies, carried), gradients = rows.sum_gradients(
        differentiate, *parts, jax.random.split(key, count)
    )
    carried = jax.tree.map(lambda x: jax.lax.collapse(x.swapaxes(0, 1), 0, 2), carried)
    return (jax.tree.map(jnp.sum, tallies), carried), gradients
