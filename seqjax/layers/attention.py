"""Attention: scores, several heads, and a cache of keys and values.

T counts queries, S keys, H heads and K their width.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax import kernels
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate, dropout, get_attention_rate


def dot_scores(queries_TK: jax.Array, keys_SK: jax.Array) -> jax.Array:
    """q · k / √K (Vaswani et al., 2017), [..., T, S]."""
    return kernels.multiply_transposed(queries_TK * queries_TK.shape[-1] ** -0.5, keys_SK)


class AdditiveScores(nn.Module):
    """v · tanh(W q + U k) (Bahdanau et al., 2015), [..., T, S], through `size` hidden units."""

    size: int

    @nn.compact
    def __call__(self, queries_TD: jax.Array, keys_SE: jax.Array) -> jax.Array:
        start = nn.initializers.lecun_normal()
        queries_TA = Dense(self.size, start, name="query")(queries_TD)
        keys_SA = Dense(self.size, start, name="key")(keys_SE)
        v_A = self.param("v", nn.initializers.normal(self.size**-0.5), (self.size,))
        return jnp.tanh(queries_TA[..., None, :] + keys_SA[..., None, :, :]) @ v_A


class Memory(NamedTuple):
    """What queries look at: keys [B, H, K, S] and values [B, H, S, K], as products read them."""

    keys: jax.Array
    values: jax.Array

    def written(self, new: "Memory", at: jax.Array) -> "Memory":
        """This cache, with `new` from position `at` on."""
        write = jax.lax.dynamic_update_slice_in_dim
        keys, values = (x.astype(self.keys.dtype) for x in new)
        return Memory(write(self.keys, keys, at, 3), write(self.values, values, at, 2))


class MultiHeadAttention(nn.Module):
    """Self-attention if the memory is made from the same sequence, and else cross-attention."""

    width: int
    num_heads: int

    def setup(self) -> None:
        self.query, self.key, self.value, self.output = (Dense(self.width) for _ in range(4))

    def memory(self, x_BSD: jax.Array) -> Memory:
        return Memory(self._heads(self.key(x_BSD)).mT, self._heads(self.value(x_BSD)))

    def __call__(
        self,
        x_BTD: jax.Array,
        memory: Memory,
        mask: kernels.AttentionMask | None = None,
        causal: bool = False,
        dropout_rate: Rate = None,
    ) -> jax.Array:
        """With `causal`, query t attends to no key after key t.

        The weights [B, H, T, S] go to the `intermediates` collection if that is mutable.
        """
        rate = get_attention_rate(dropout_rate)

        def transform_weights(weights_BHTS: jax.Array) -> jax.Array:
            self.sow("intermediates", "weights", weights_BHTS)
            return dropout(self, weights_BHTS, rate)

        needs_weights = rate is not None or self.is_mutable_collection("intermediates")
        mixed_BTHK = kernels.compute_attention(
            self._heads(self.query(x_BTD)),
            *memory,
            mask or kernels.AttentionMask(),
            causal,
            transform_weights if needs_weights else None,
        )
        return self.output(mixed_BTHK.reshape(*x_BTD.shape[:2], -1))

    def _heads(self, x_BTD: jax.Array) -> jax.Array:
        return x_BTD.reshape(*x_BTD.shape[:2], self.num_heads, -1).swapaxes(1, 2)
