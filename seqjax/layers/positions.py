"""A vector for each position of a sequence."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


def sinusoids(length: int, width: int) -> np.ndarray:
    """sin(p / 10000^(2i / D)) in column 2i, and the cosine in column 2i + 1."""
    angles = np.arange(length)[:, None] / 10_000 ** (np.arange(width) // 2 * 2 / width)
    return np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


class Positions(nn.Module):
    """Adds `learned` or `sinusoidal` positions, of which there are `length`."""

    kind: str
    length: int
    initializer: nn.initializers.Initializer = nn.initializers.normal(0.02)

    @nn.compact
    def __call__(self, x_BTD: jax.Array, at: jax.Array | int = 0) -> jax.Array:
        """`at` is the position of the first token, or that of each, [B, T]."""
        _, size, width = x_BTD.shape
        if size > self.length and not jnp.ndim(at):
            raise ValueError(f"{size} tokens do not fit {self.length} positions")
        if self.kind == "sinusoidal":
            return add_sinusoids(x_BTD, at, self.length)
        return _added(x_BTD, self.param("positions", self.initializer, (self.length, width)), at)


def add_sinusoids(x_BTD: jax.Array, at: jax.Array | int, length: int) -> jax.Array:
    """Scales the embeddings by √D first, or they would be drowned (Vaswani et al., 2017)."""
    width = x_BTD.shape[-1]
    return _added(x_BTD * width**0.5, sinusoids(length, width), at)


def _added(x_BTD: jax.Array, table_LD: jax.Array | np.ndarray, at: jax.Array | int) -> jax.Array:
    if jnp.ndim(at):
        return x_BTD + jnp.asarray(table_LD)[at]
    return x_BTD + jax.lax.dynamic_slice_in_dim(jnp.asarray(table_LD), at, x_BTD.shape[1])
