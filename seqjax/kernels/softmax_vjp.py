"""A cross-entropy whose gradients are formed with its value, so that no logits are stored."""

import functools
from collections.abc import Callable
from typing import Any

import jax

type LossAndGradients = tuple[jax.Array, tuple[jax.Array, jax.Array, jax.Array]]
"""The loss, and its gradients for the hidden states, the table and the bias."""


def define_cross_entropy(compute: Callable[..., LossAndGradients]) -> Callable[..., jax.Array]:
    """Returns a differentiable `compute_cross_entropy`. `compute` takes the same arguments."""

    @functools.partial(jax.custom_vjp, nondiff_argnums=(5, 6))
    def compute_cross_entropy(*arguments: Any) -> jax.Array:
        return compute(*arguments)[0]

    def scale_gradients(_: int, __: float, gradients: Any, d_loss: jax.Array) -> tuple[Any, ...]:
        return *(d_loss * gradient for gradient in gradients), None, None

    compute_cross_entropy.defvjp(compute, scale_gradients)
    return compute_cross_entropy
