"""Recurrent layers as an encoder, over word vectors or over ELMo."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.packed import Packed
from seqjax.data.vocabulary import EOS_ID
from seqjax.layers.columns import take
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.recurrent import Reader
from seqjax.layers.table import Table
from seqjax.models.elmo import BiLM, LayerMix
from seqjax.models.encoders.labeller import Encoder, is_second


class RecurrentEncoder(Encoder):
    """Reading starts afresh at each `<eos>`, so the texts of a pair are read apart.

    A text's vector is the maximum over its tokens. A pair's comes from u, v, |u - v| and u v
    (Conneau et al., 2017).

    Attributes:
      make_elmo: if given, `embedding` is ELMo's, and the encoder has `embed_size` more of its own.
    """

    cell: str
    hidden_size: int
    num_layers: int = 1
    bidirectional: bool = True
    pairs: bool = False
    make_elmo: Callable[[], BiLM] | None = None
    embed_size: int = 0

    def setup(self) -> None:
        shape = self.cell, self.hidden_size, self.bidirectional
        self.layers = [Reader(*shape) for _ in range(self.num_layers)]
        self.compare = Dense(self.hidden_size, nn.initializers.lecun_normal())
        if self.make_elmo:
            self.elmo, self.mix = self.make_elmo(), LayerMix()
            self.words = Table((self.embedding.shape[0], self.embed_size))

    def tokens(self, text: Packed, picks_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        return take(self._read(text, dropout_rate), picks_BE)

    def texts(self, text: Packed, firsts_BE: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        x_BTD, (size, count) = self._read(text, dropout_rate), firsts_BE.shape
        at = jnp.arange(size)[:, None], text.segments, is_second(text) * self.pairs * 1
        pooled = (
            jnp.full((size, count + 1, 1 + self.pairs, x_BTD.shape[-1]), -1.0).at[at].max(x_BTD)
        )
        u_BED, v_BED = pooled[:, 1:, 0], pooled[:, 1:, -1]
        if not self.pairs:
            return u_BED
        both = jnp.concatenate([u_BED, v_BED, jnp.abs(u_BED - v_BED), u_BED * v_BED], -1)
        return jax.nn.relu(self.compare(both))

    def _read(self, text: Packed, rate: Rate) -> jax.Array:
        ids_TB, ends_TB = text.ids.T, text.ids.T == EOS_ID
        x_TBD = self.embedding(ids_TB)
        if self.make_elmo:
            x_TBD = jnp.concatenate([self.mix(self.elmo(x_TBD, ends_TB)), self.words(ids_TB)], -1)
        for layer in self.layers:
            x_TBD = layer(dropout(self, x_TBD, rate), ends_TB, ends_TB)
        return x_TBD.swapaxes(0, 1)
