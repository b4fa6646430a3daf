"""Scaled dot-product attention. T counts queries, S keys, H heads and K a head's width."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from seqjax.kernels.reference.matmul import Multiply, multiply_matrices

type WeightTransform = Callable[[jax.Array], jax.Array]


class AttentionMask(NamedTuple):
    """The keys that each query attends to: those that meet every condition that is not None.

    A first axis of size 1 is broadcast over the batch.

    Attributes:
      query_segments: [B, T], integers from 0 to max(T, S).
      key_segments: [B, S], in the same range. A query attends to the keys of its own segment.
      last_keys: [B, T], the index of the last key that each query attends to.
      dense: booleans [B, T, S], for a pattern that the other attributes cannot express.
    """

    query_segments: jax.Array | None = None
    key_segments: jax.Array | None = None
    last_keys: jax.Array | None = None
    dense: jax.Array | None = None

    def map_queries(self, function: Callable[[jax.Array], jax.Array]) -> "AttentionMask":
        """Applies `function` to the attributes whose second axis is that of the queries."""
        mapped = jax.tree.map(function, self._replace(key_segments=None))
        return mapped._replace(key_segments=self.key_segments)

    def make_causal(self, query_count: int) -> "AttentionMask":
        """Returns the mask in which query t also attends to no key after key t."""
        return self._replace(last_keys=jnp.arange(query_count)[None])

    def to_dense(self, key_count: int) -> jax.Array:
        """Returns booleans that broadcast to [B, T, S]."""
        mask_BTS = jnp.ones((1, 1, key_count), bool) if self.dense is None else self.dense
        if self.query_segments is not None and self.key_segments is not None:
            mask_BTS &= self.query_segments[:, :, None] == self.key_segments[:, None]
        if self.last_keys is not None:
            mask_BTS &= jnp.arange(key_count) <= self.last_keys[:, :, None]
        return mask_BTS


@jax.custom_jvp
def masked_softmax(scores: jax.Array, mask: jax.Array) -> jax.Array:
    """The softmax over the last axis, where `mask` is true. A fully masked row gives zeros."""
    scores = jnp.where(mask, scores, jnp.finfo(scores.dtype).min)
    exp = jnp.where(mask, jnp.exp(scores - scores.max(-1, keepdims=True)), 0)
    return exp * (1 / jnp.maximum(exp.sum(-1, keepdims=True), 1))


masked_softmax.defjvps(lambda d, p, *_: p * (d - (p * d).sum(-1, keepdims=True)), None)


def compute_attention(
    queries_BHTK: jax.Array,
    keys_BHKS: jax.Array,
    values_BHSK: jax.Array,
    mask: AttentionMask,
    causal: bool,
    transform_weights: WeightTransform | None,
    multiply: Multiply = multiply_matrices,
) -> jax.Array:
    *_, query_count, head_size = queries_BHTK.shape
    mask = mask.make_causal(query_count) if causal else mask
    scores_BHTS = multiply(queries_BHTK * head_size**-0.5, keys_BHKS)
    weights_BHTS = masked_softmax(scores_BHTS, mask.to_dense(keys_BHKS.shape[3])[:, None])
    if transform_weights:
        weights_BHTS = transform_weights(weights_BHTS)
    return multiply(weights_BHTS, values_BHSK).swapaxes(1, 2)
