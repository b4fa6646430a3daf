"""Clipping and parameter updates. The same Optax rule serves whole arrays and gathered rows."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict

from seqjax import kernels
from seqjax.training.rows import Gradients, Masked, Rows, clip_rows

Number = jax.Array | np.float32 | float


class Rates(NamedTuple):
    """The optimizer's numbers. They are traced, so changing them compiles nothing.

    None turns weight decay or clipping off, and leaves it out of the program.
    """

    learning_rate: Number
    weight_decay: Number | None = None
    clip_norm: Number | None = None
    row_clip: Number | None = None


def is_weight(path: Any) -> bool:
    """Whether a parameter is neither a bias nor the scale of a normalisation."""
    return not any(word in str(name) for name in path for word in ("bias", "scale"))


@dataclasses.dataclass(frozen=True)
class Optimizer:
    """`sgd`, `adagrad` or `adamw`, with decoupled weight decay on all but biases.

    Given `Rows`, it changes only those rows and their state. For SGD and Adagrad without decay
    that equals the dense update. Adam's moments and weight decay are lazy: a row that is not read
    stands still.
    """

    name: str
    beta1: float = 0.9
    beta2: float = 0.999

    @property
    def _rule(self) -> optax.GradientTransformation:
        return {
            "sgd": optax.identity(),
            "adagrad": optax.scale_by_rss(initial_accumulator_value=0.0, eps=1e-12),
            "adamw": optax.scale_by_adam(self.beta1, self.beta2),
        }[self.name]

    def init(self, params: Any) -> Any:
        """The state of each parameter."""
        return jax.tree.map(self._rule.init, params)

    def update(
        self, params: Any, state: Any, gradients: Gradients, rates: Rates, scale: Any = 1.0
    ) -> tuple[Any, Any]:
        """The parameters and the state after one step along `scale` times the gradients."""
        params, state = flatten_dict(params), flatten_dict(state)
        if rates.row_clip is not None:
            most = rates.row_clip / (rates.learning_rate * scale)
            gradients = {p: clip_rows(g, most, len(params[p])) for p, g in gradients.items()}
        linear = self.name == "sgd" and rates.weight_decay is None and rates.clip_norm is None
        to_sum = Masked if linear else Masked | Rows
        gradients = {
            path: g.summed(len(params[path])) if isinstance(g, to_sum) else g
            for path, g in gradients.items()
        }
        if rates.clip_norm is not None:
            values = [
                g.values if isinstance(g, kernels.UniqueRows) else g for g in gradients.values()
            ]
            scale = jnp.minimum(scale, rates.clip_norm / optax.tree.norm(values))

        for path, gradient in gradients.items():
            decay = rates.weight_decay if is_weight(path) else None
            step = functools.partial(self._step, rates.learning_rate, decay, scale)
            if isinstance(gradient, Rows):
                params[path] = gradient.added_to(params[path], -rates.learning_rate * scale)
            elif isinstance(gradient, kernels.UniqueRows):
                params[path], state[path] = kernels.update_rows(
                    step, params[path], state[path], gradient
                )
            else:
                params[path], state[path] = step(params[path], state[path], gradient)
        return unflatten_dict(params), unflatten_dict(state)

    @functools.partial(jax.jit, static_argnums=0)  # Parameters of one shape are traced once.
    def _step(
        self, rate: Number, decay: Number | None, scale: Any, param: Any, state: Any, values: Any
    ) -> Any:
        direction, state = self._rule.update(values * scale, state)
        direction += 0 if decay is None else decay * param
        return param - rate * direction, state
