"""fastText's input layer: a word is the mean of its own row and its n-grams' rows."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from seqjax.layers import ragged
from seqjax.layers.means import bag_mean
from seqjax.layers.table import Table

PIECE = 12
"""A word's n-grams are read this many at a time."""


class SubwordEmbedding(nn.Module):
    """For training: `seqjax.vectors.subwords` gives the finished vectors.

    A step reads the n-grams of each distinct word once, and has room for a little more than the
    word frequencies predict. A step that has more uses an even sample of them.

    Attributes:
      offsets: [V + 1]. Word i has the rows `ngrams[offsets[i] : offsets[i + 1]]`.
      ngrams: rows of the n-gram table.
      shares: [V], each word's share of the text.
    """

    offsets: np.ndarray
    ngrams: np.ndarray
    shares: np.ndarray
    width: int
    initializer: nn.initializers.Initializer

    @nn.compact
    def __call__(self, ids: jax.Array) -> jax.Array:
        words = Table((len(self.shares), self.width), self.initializer, name="words")
        ngrams = Table((int(self.ngrams.max()) + 1, self.width), self.initializer, name="ngrams")
        ids_N, index_N = ids.ravel(), jnp.arange(ids.size)
        first_N = jnp.full(len(self.shares), ids.size).at[ids_N].min(index_N)[ids_N]
        starts_N, stops_N = (jnp.asarray(self.offsets, jnp.int32)[ids_N + k] for k in (0, 1))
        pieces_N = jnp.where(first_N == index_N, -((starts_N - stops_N) // PIECE), 0)
        phase = jax.random.uniform(self.make_rng("noise"))
        owners_I, places_I, weights_I = ragged.pack(pieces_N, self._capacity(ids.size), phase)

        at_IP = (starts_N[owners_I] + PIECE * places_I)[:, None] + jnp.arange(PIECE)
        used_IP = (at_IP < stops_N[owners_I, None]) & (weights_I > 0)[:, None]
        sums_ID = ngrams.sums(jnp.asarray(self.ngrams).at[at_IP].get(mode="clip"), used_IP)
        sums_ND = jax.ops.segment_sum(sums_ID, owners_I, ids.size)[first_N] + words(ids_N)
        counts_N1 = jax.ops.segment_sum(used_IP.sum(1), owners_I, ids.size)[first_N, None] + 1.0
        return bag_mean(sums_ND, counts_N1).reshape(*ids.shape, -1)

    def _capacity(self, size: int) -> int:
        """The pieces that `size` independent words would need, and a standard deviation."""
        pieces_V, present_V = np.ceil(np.diff(self.offsets) / PIECE), 1 - (1 - self.shares) ** size
        variance = pieces_V**2 @ (present_V * (1 - present_V))
        return max(2, math.ceil(pieces_V @ present_V + variance**0.5))
