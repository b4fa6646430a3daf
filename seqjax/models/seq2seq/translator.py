"""An encoder and a decoder, joined to a head that predicts the target's next token."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.packed import Packed
from seqjax.heads import Head
from seqjax.layers.dropout import Rate
from seqjax.layers.table import Table, uniform
from seqjax.models.tally import Stateless, Tally


class EncoderDecoder(nn.Module):
    """Turns a source and the start of a target into hidden states.

    Its attention to the source goes to the `intermediates` collection if that is mutable, the last
    as `weights` [B, heads, T, S].
    """

    source_embedding: Table
    embedding: Table

    def __call__(self, source: Packed, inputs: Packed, dropout_rate: Rate = None) -> jax.Array:
        """Hidden states [B, T, D], each of which depends on no later input."""
        raise NotImplementedError

    def start(self, source: Packed, beam_size: int, capacity: int) -> tuple[Any, Any]:
        """For a source in each row: what decoding looks at, and its first state."""
        raise NotImplementedError

    def step(
        self, context: Any, state: Any, ids_BK: jax.Array, parents_BK: jax.Array
    ) -> tuple[jax.Array, Any]:
        """Hypothesis k continues `parents_BK[b, k]` with a token. Gives [B, K, D] and the state."""
        raise NotImplementedError


class Translator(Stateless):
    """Any head on an `EncoderDecoder`. A batch is a source and a target, each `Packed`.

    Attributes:
      source_words: the size of the source's vocabulary, or None if it is the target's.
      embedding_shape: the size of the target's vocabulary, and the width of an embedding.
    """

    source_words: int | None
    embedding_shape: tuple[int, int]
    make_body: Callable[[Table, Table], EncoderDecoder]
    make_head: Callable[..., Head]
    tie_weights: bool = False

    def setup(self) -> None:
        self.embedding = source = Table(self.embedding_shape, uniform(0.1))
        if self.source_words:
            shape = self.source_words, self.embedding_shape[1]
            self.source_embedding = source = Table(shape, uniform(0.1))
        self.body = self.make_body(source, self.embedding)
        self.head = self.make_head(tied=self.embedding) if self.tie_weights else self.make_head()

    def hidden(self, batch: tuple[Packed, Packed], dropout_rate: Rate = None) -> jax.Array:
        """Teacher forcing. Every target, and padding, ends in `<eos>`, which so starts the next."""
        source, target = batch
        return self.body(source, target._replace(ids=jnp.roll(target.ids, 1, 1)), dropout_rate)

    def loss(
        self, batch: tuple[Packed, Packed], state: Any, dropout_rate: Rate = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        source, target = batch
        total, weight = self.head.loss(self.hidden(batch, dropout_rate), target.ids, target.real)
        return total, (Tally(total, weight, weight + source.real.sum()), state)

    def score(self, batch: tuple[Packed, Packed]) -> jax.Array:
        """The exact log-probability of each target token."""
        return self.head.log_prob(self.hidden(batch), batch[1].ids)

    def start(self, source: Packed, beam_size: int, capacity: int) -> tuple[Any, Any]:
        return self.body.start(source, beam_size, capacity)

    def step(self, context: Any, *inputs: Any) -> tuple[jax.Array, Any]:
        """After the context, a `seqjax.decoding.beam.BeamStep`."""
        hidden_BKD, state = self.body.step(context, *inputs)
        return self.head.log_probs(hidden_BKD), state
