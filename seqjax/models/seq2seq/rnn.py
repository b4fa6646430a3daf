"""The recurrent encoder-decoder (Sutskever et al., 2014), with a peeky decoder and attention."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax import kernels
from seqjax.data.packed import Packed
from seqjax.kernels import CELLS, State, StateResets, masked_softmax
from seqjax.layers.attention import AdditiveScores, dot_scores
from seqjax.layers.columns import take
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate, dropout
from seqjax.layers.recurrent import Reader, Recurrent
from seqjax.models.seq2seq.translator import EncoderDecoder

_START = nn.initializers.lecun_normal()


class _Context(NamedTuple):
    """The encoder's outputs and attention keys [B, S, ·]; then, for each of T queries, its
    source's summary [B, T, ·] and the outputs that it may see [B, T, S]."""

    outputs: jax.Array
    keys: jax.Array
    summaries: jax.Array
    mask: jax.Array


class RecurrentTranslator(EncoderDecoder):
    """A source's summary is the top layer's last output in each direction. A linear layer makes
    the decoder's first state from it.

    Attributes:
      reverse_source: whether the encoder reads the source from its end.
      peeky: whether the summary also goes to each step's input and output layer (Cho et al., 2014).
      attention: `additive` or `dot` scores of the decoder's output against the encoder's. What it
        gathers goes to the output layer (Luong et al., 2015).
    """

    cell: str
    hidden_size: int
    num_layers: int = 1
    bidirectional: bool = True
    reverse_source: bool = False
    peeky: bool = False
    attention: str | None = None

    def setup(self) -> None:
        shape, depths = (self.cell, self.hidden_size), range(self.num_layers)
        self.encoder = [Reader(*shape, self.bidirectional) for _ in depths]
        self.decoder = [Recurrent(*shape) for _ in depths]
        self.bridge = Dense(self.num_layers * CELLS[self.cell].states * self.hidden_size, _START)
        self.keys, self.additive = Dense(self.hidden_size, _START), AdditiveScores(self.hidden_size)
        self.output = Dense(self.embedding.shape[1], _START)

    def __call__(self, source: Packed, inputs: Packed, dropout_rate: Rate = None) -> jax.Array:
        context = self._encode(source, inputs, dropout_rate)
        x_TBD = self._inputs(inputs.ids, context, dropout_rate).swapaxes(0, 1)
        starts = self._first_states(context.summaries.swapaxes(0, 1))
        for layer, start in zip(self.decoder, starts, strict=True):
            x_TBD, _ = layer(x_TBD, None, StateResets.from_starts(inputs.positions.T == 0, start))
            x_TBD = dropout(self, x_TBD, dropout_rate)
        return dropout(self, self._output(x_TBD.swapaxes(0, 1), context), dropout_rate)

    def start(self, source: Packed, beam_size: int, capacity: int) -> tuple[Any, Any]:
        queries = Packed(*jnp.ones((len(Packed._fields), len(source.ids), beam_size), jnp.int32))
        context = self._encode(source, queries, None)
        return context, self._first_states(context.summaries)

    def step(
        self, context: Any, state: Any, ids_BK: jax.Array, parents_BK: jax.Array
    ) -> tuple[jax.Array, Any]:
        state = jax.tree.map(lambda x: jax.lax.collapse(take(x, parents_BK), 0, 2), state)
        x_1ND, ends = jax.lax.collapse(self._inputs(ids_BK, context, None), 0, 2)[None], []
        for layer, start in zip(self.decoder, state, strict=True):
            x_1ND, end = layer(x_1ND, start)
            ends.append(end)
        x_BKD, ends = jax.tree.map(lambda x: x.reshape(*ids_BK.shape, -1), (x_1ND, ends))
        return self._output(x_BKD, context), ends

    def _encode(self, source: Packed, queries: Packed, rate: Rate) -> _Context:
        x_BSD = dropout(self, self.source_embedding(source.ids, source.real), rate)
        # Each source's tokens are mirrored among themselves, and its `<eos>` stays last.
        mirror_BS = jnp.arange(x_BSD.shape[1]) + jnp.where(
            source.remaining > 0, source.remaining - 1 - source.positions, 0
        )
        x_SBD = (take(x_BSD, mirror_BS) if self.reverse_source else x_BSD).swapaxes(0, 1)
        for layer in self.encoder:
            x_SBD = dropout(
                self, layer(x_SBD, source.positions.T == 0, source.remaining.T == 0), rate
            )
        x_BSD, firsts_BT = x_SBD.swapaxes(0, 1), queries.starts_in(source)
        lasts_BT, size = firsts_BT + take(source.remaining, firsts_BT), self.hidden_size
        ends = take(x_BSD[..., :size], lasts_BT), take(x_BSD[..., size:], firsts_BT)
        x_BSD = take(x_BSD, mirror_BS) if self.reverse_source else x_BSD
        keys_BSD = self.keys(x_BSD) if self.attention == "dot" else x_BSD
        return _Context(x_BSD, keys_BSD, jnp.concatenate(ends, -1), queries.sees(source))

    def _first_states(self, summaries: jax.Array) -> list[State]:
        count = CELLS[self.cell].states
        parts = jnp.split(self.bridge(summaries), self.num_layers * count, axis=-1)
        return [tuple(parts[first : first + count]) for first in range(0, len(parts), count)]

    def _inputs(self, ids_BT: jax.Array, context: _Context, rate: Rate) -> jax.Array:
        x_BTD = dropout(self, self.embedding(ids_BT), rate)
        return jnp.concatenate([x_BTD, context.summaries], -1) if self.peeky else x_BTD

    def _output(self, x_BTD: jax.Array, context: _Context) -> jax.Array:
        parts = [x_BTD, context.summaries] if self.peeky else [x_BTD]
        if self.attention:
            scores = self.additive if self.attention == "additive" else dot_scores
            weights_BTS = masked_softmax(scores(x_BTD, context.keys), context.mask)
            self.sow("intermediates", "weights", weights_BTS[:, None])
            parts.append(kernels.multiply_matrices(weights_BTS, context.outputs))
        return jnp.tanh(self.output(jnp.concatenate(parts, -1)))
