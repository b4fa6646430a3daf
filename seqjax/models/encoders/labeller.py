"""An encoder under a linear layer, which labels each text or each word."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.packed import Packed
from seqjax.data.vocabulary import EOS_ID
from seqjax.layers.columns import take
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.table import Table
from seqjax.models.tally import Stateless, Tally


class Encoder(nn.Module):
    """Reads examples of an opening token, a text and `<eos>`; for a pair, another and `<eos>`."""

    embedding: Table

    def tokens(self, text: Packed, picks_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        """A vector [B, E, D] for the token in each of these columns."""
        raise NotImplementedError

    def texts(self, text: Packed, firsts_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        """A vector [B, E, D] for each example of a row, given the columns at which they start."""
        raise NotImplementedError


def is_second(text: Packed) -> jax.Array:
    """[B, T]: whether a token belongs to the second text of a pair."""
    ends_BT = (text.ids == EOS_ID) & (text.positions > 0)
    before_BT = jnp.cumsum(ends_BT, axis=1) - ends_BT
    return before_BT > take(before_BT, jnp.arange(text.ids.shape[1]) - text.positions)


class Labeller(Stateless):
    """A batch is the texts, the place in its text of each thing to be labelled, and the labels."""

    embedding_shape: tuple[int, int]
    make_body: Callable[[Table], Encoder]
    num_labels: int
    tagging: bool

    def setup(self) -> None:
        self.embedding = Table(self.embedding_shape, nn.initializers.normal(0.05))
        self.body, self.output = self.make_body(self.embedding), Dense(self.num_labels)

    def log_probs(self, batch: tuple[Packed, ...], dropout_rate: Rate = None) -> jax.Array:
        """[B, E, labels]."""
        text, places, _ = batch
        encode = self.body.tokens if self.tagging else self.body.texts
        x_BED = encode(text, places.starts_in(text) + places.ids, dropout_rate)
        return jax.nn.log_softmax(jnp.float32(self.output(dropout(self, x_BED, dropout_rate))))

    def loss(
        self, batch: tuple[Packed, ...], state: Any, dropout_rate: Rate = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        text, _, labels = batch
        right_BEL = jax.nn.one_hot(labels.ids, self.num_labels) * labels.real[..., None]
        total = -(right_BEL * self.log_probs(batch, dropout_rate)).sum()
        return total, (Tally(total, right_BEL.sum(), text.real.sum()), state)
