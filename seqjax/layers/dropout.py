"""Dropout whose rate may be traced, so that one compiled program serves every rate."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp


class DropoutRates(NamedTuple):
    """The rates of a Transformer whose attention weights have their own."""

    activations: jax.Array | float | None
    attention: jax.Array | float | None


Rate = DropoutRates | jax.Array | float | None


def get_attention_rate(rate: Rate) -> Rate:
    """Returns the rate for attention weights."""
    return rate.attention if isinstance(rate, DropoutRates) else rate


def dropout(module: nn.Module, x: jax.Array, rate: Rate) -> jax.Array:
    """Zeroes each element with probability `rate`, and scales the others by 1 / (1 - rate).

    The mask comes from the module's `dropout` stream. A rate of None draws none.
    """
    rate = rate.activations if isinstance(rate, DropoutRates) else rate
    if rate is None:
        return x
    kept = jax.random.uniform(module.make_rng("dropout"), x.shape) >= rate
    return jnp.where(kept, x * (1 / (1 - rate)), 0).astype(jnp.result_type(x, float))
