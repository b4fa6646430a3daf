"""Transformer blocks (Vaswani et al., 2017), for an encoder, a decoder or a language model."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.kernels import AttentionMask
from seqjax.layers.attention import Memory, MultiHeadAttention
from seqjax.layers.columns import take
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.norm import LayerNorm


class Cache(NamedTuple):
    """Each block's keys and values for the `length` positions so far."""

    blocks: tuple[Memory, ...]
    length: jax.Array


class Source(NamedTuple):
    """An encoded sequence, as each block's memory, and the keys that each query attends to."""

    blocks: tuple[Memory, ...]
    mask: AttentionMask


class Transformer(nn.Module):
    """A stack of blocks: self-attention, attention to any source, and a GELU layer.

    Dropout falls on the attention weights, and on what each part adds to its input.

    Attributes:
      norm: `pre` normalises each part's input and the stack's output; `post`, each sum.
      causal: whether a position sees only itself and those before it.
      epsilon: LayerNorm's.
    """

    width: int
    num_layers: int
    num_heads: int
    ff_size: int
    norm: str = "pre"
    causal: bool = False
    epsilon: float = 1e-5

    def setup(self) -> None:
        shape = self.width, self.num_heads, self.ff_size, self.norm, self.epsilon
        self.blocks = [_Block(*shape) for _ in range(self.num_layers)]
        self.final_norm = LayerNorm(self.epsilon)

    @nn.nowrap
    def empty_cache(self, batch_size: int, capacity: int) -> Cache:
        """Room to decode `capacity` positions."""
        zeros = jnp.zeros((batch_size, self.num_heads, capacity, self.width // self.num_heads))
        return Cache((Memory(zeros.mT, zeros),) * self.num_layers, jnp.int32(0))

    def source(self, encoded_BSD: jax.Array, mask: AttentionMask) -> Source:
        """Projects an encoder's output once, for every step of decoding."""
        return Source(tuple(block.cross.memory(encoded_BSD) for block in self.blocks), mask)

    def __call__(
        self,
        x_BTD: jax.Array,
        mask: AttentionMask | None = None,
        cache: Cache | None = None,
        source: Source | None = None,
        dropout_rate: Rate = None,
        picks_BE: jax.Array | None = None,
    ) -> tuple[jax.Array, Cache | None]:
        """The output [B, T, D]. Given a cache, `x` continues it, and the longer one comes back.

        `mask` restricts self-attention. With `picks_BE`, the output is only that of those
        positions, [B, E, D], which saves most of the last block.
        """
        if cache and mask is None:
            mask = AttentionMask(last_keys=cache.length + jnp.arange(x_BTD.shape[1])[None])
        mask, memories = mask or AttentionMask(), []
        for depth, block in enumerate(self.blocks):
            h_BTD = block.before(x_BTD, 0)
            memory = block.attention.memory(h_BTD)
            memories.append(cache.blocks[depth].written(memory, cache.length) if cache else memory)
            causal = self.causal and not cache
            if picks_BE is not None and depth == self.num_layers - 1:
                x_BTD, h_BTD = take(x_BTD, picks_BE), take(h_BTD, picks_BE)
                mask = mask.map_queries(lambda x_BT: take(x_BT, picks_BE))
                mask = mask._replace(last_keys=picks_BE) if causal else mask
                causal = False
            h_BTD = block.attention(h_BTD, memories[-1], mask, causal, dropout_rate)
            x_BTD = block.after(x_BTD, h_BTD, 0, dropout_rate)
            if source:
                seen = source.blocks[depth], source.mask
                h_BTD = block.cross(block.before(x_BTD, 1), *seen, dropout_rate=dropout_rate)
                x_BTD = block.after(x_BTD, h_BTD, 1, dropout_rate)
            x_BTD = block.after(x_BTD, block.feed(block.before(x_BTD, 2)), 2, dropout_rate)
        cache = cache and Cache(tuple(memories), cache.length + x_BTD.shape[1])
        return self.final_norm(x_BTD) if self.norm == "pre" else x_BTD, cache


class _Block(nn.Module):
    """The layers of one block. A part that is never called has no parameters."""

    width: int
    num_heads: int
    ff_size: int
    norm: str
    epsilon: float

    def setup(self) -> None:
        self.attention = MultiHeadAttention(self.width, self.num_heads)
        self.cross = MultiHeadAttention(self.width, self.num_heads)
        self.widen, self.narrow = Dense(self.ff_size), Dense(self.width)
        self.norms = [LayerNorm(self.epsilon) for _ in range(3)]

    def feed(self, x: jax.Array) -> jax.Array:
        return self.narrow(gelu(self.widen(x)))

    def before(self, x: jax.Array, part: int) -> jax.Array:
        return self.norms[part](x) if self.norm == "pre" else x

    def after(self, x: jax.Array, added: jax.Array, part: int, rate: Rate) -> jax.Array:
        x += dropout(self, added, rate)
        return x if self.norm == "pre" else self.norms[part](x)


def gelu(x: jax.Array) -> jax.Array:
    """The exact GELU. `jax.nn.gelu` uses erfc, which costs more and gains only in the far tail."""
    x_float32 = jnp.float32(x)
    return (0.5 * x_float32 * (1 + jax.lax.erf(x_float32 * 0.5**0.5))).astype(x.dtype)
