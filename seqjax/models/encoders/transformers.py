"""BERT (Devlin et al., 2019), and a Transformer language model as an encoder."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.packed import Packed
from seqjax.kernels import AttentionMask
from seqjax.layers.columns import take
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.norm import LayerNorm
from seqjax.layers.positions import Positions, sinusoids
from seqjax.layers.table import constant
from seqjax.layers.transformer import Transformer
from seqjax.models.encoders.labeller import Encoder, is_second


class BERT(Encoder):
    """A text's vector is that of its `[CLS]`, through the pooler.

    The learned positions start as small sinusoids, in which attention finds neighbours at once.
    """

    make_stack: Callable[..., Transformer]
    max_positions: int
    epsilon: float = 1e-12

    def setup(self) -> None:
        width = self.embedding.shape[1]
        start = constant(0.07 * sinusoids(self.max_positions, width))
        self.inputs = Positions("learned", self.max_positions, start)
        self.segments = self.param("segments", nn.initializers.normal(0.02), (2, width))
        self.norm, self.pooler = LayerNorm(self.epsilon), Dense(width)
        self.stack = self.make_stack(norm="post", epsilon=self.epsilon)

    def tokens(self, text: Packed, picks_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        x_BTD = self.inputs(self.embedding(text.ids, text.real), text.positions)
        x_BTD += jnp.where(is_second(text)[..., None], self.segments[1], self.segments[0])
        x_BTD = dropout(self, self.norm(x_BTD), dropout_rate)
        mask = AttentionMask(text.segments, text.segments)
        return self.stack(x_BTD, mask, dropout_rate=dropout_rate, picks_BE=picks_BE)[0]

    def texts(self, text: Packed, firsts_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        return self.pool(self.tokens(text, firsts_BE, dropout_rate))

    def pool(self, x: jax.Array) -> jax.Array:
        return jnp.tanh(self.pooler(x))


class CausalEncoder(Encoder):
    """The layers of `seqjax.models.gpt.GPT`. A text's vector is that of its last token."""

    make_stack: Callable[..., Transformer]
    positions: str
    max_positions: int

    def setup(self) -> None:
        self.inputs = Positions(self.positions, self.max_positions)
        self.stack = self.make_stack(causal=True)

    def tokens(self, text: Packed, picks_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        x_BTD = self.inputs(self.embedding(text.ids, text.real), text.positions)
        x_BTD = dropout(self, x_BTD, dropout_rate)
        mask = AttentionMask(text.segments, text.segments)
        return self.stack(x_BTD, mask, dropout_rate=dropout_rate, picks_BE=picks_BE)[0]

    def texts(self, text: Packed, firsts_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        return self.tokens(text, firsts_BE + take(text.remaining, firsts_BE), dropout_rate)
