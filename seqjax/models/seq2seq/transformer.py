"""The Transformer encoder-decoder (Vaswani et al., 2017), with sinusoidal positions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from seqjax.data.packed import Packed
from seqjax.kernels import AttentionMask
from seqjax.layers.columns import take
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.positions import add_sinusoids
from seqjax.layers.transformer import Transformer
from seqjax.models.seq2seq.translator import EncoderDecoder


class TransformerTranslator(EncoderDecoder):
    """In a search, an input's hypotheses share one cache, to which each step adds K positions.

    A hypothesis sees those of its own ancestors, so the cache is never reordered.
    """

    make_stack: Callable[..., Transformer]

    def setup(self) -> None:
        self.encoder, self.decoder = self.make_stack(), self.make_stack(causal=True)

    def __call__(self, source: Packed, inputs: Packed, dropout_rate: Rate = None) -> jax.Array:
        cross_mask = AttentionMask(inputs.segments, source.segments)
        seen = self.decoder.source(self._encode(source, dropout_rate), cross_mask)
        x_BTD = add_sinusoids(self.embedding(inputs.ids), inputs.positions, inputs.ids.shape[1])
        x_BTD = dropout(self, x_BTD, dropout_rate)
        mask = AttentionMask(inputs.segments, inputs.segments)
        return self.decoder(x_BTD, mask, source=seen, dropout_rate=dropout_rate)[0]

    def start(self, source: Packed, beam_size: int, capacity: int) -> tuple[Any, Any]:
        size, slots = len(source.ids), beam_size * capacity
        cross_mask = AttentionMask(dense=source.real[:, None])
        seen = self.decoder.source(self._encode(source, None), cross_mask)
        ancestors_BKS = jnp.zeros((size, beam_size, slots), bool)
        return seen, (self.decoder.empty_cache(size, slots), ancestors_BKS)

    def step(
        self, context: Any, state: Any, ids_BK: jax.Array, parents_BK: jax.Array
    ) -> tuple[jax.Array, Any]:
        cache, ancestors_BKS = state
        _, beam_size, slots = ancestors_BKS.shape
        own_KS = jnp.arange(slots) == cache.length + jnp.arange(beam_size)[:, None]
        ancestors_BKS = take(ancestors_BKS, parents_BK) | own_KS
        at_BK = jnp.full(ids_BK.shape, cache.length // beam_size)
        x_BKD = add_sinusoids(self.embedding(ids_BK), at_BK, slots // beam_size)
        x_BKD, cache = self.decoder(x_BKD, AttentionMask(dense=ancestors_BKS), cache, context)
        return x_BKD, (cache, ancestors_BKS)

    def _encode(self, source: Packed, rate: Rate) -> jax.Array:
        x_BSD = self.source_embedding(source.ids, source.real)
        x_BSD = dropout(self, add_sinusoids(x_BSD, source.positions, source.ids.shape[1]), rate)
        mask = AttentionMask(source.segments, source.segments)
        return self.encoder(x_BSD, mask, dropout_rate=rate)[0]
