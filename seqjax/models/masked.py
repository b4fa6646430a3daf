"""BERT's pretraining: it predicts hidden tokens, and whether a second text follows the first."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.masking import MaskedBatch
from seqjax.data.packed import Packed
from seqjax.heads import Head
from seqjax.layers.dense import Dense
from seqjax.layers.dropout import Rate
from seqjax.layers.norm import LayerNorm
from seqjax.layers.table import Table
from seqjax.layers.transformer import gelu
from seqjax.models.encoders.transformers import BERT
from seqjax.models.tally import Stateless, Tally


class MaskedModel(Stateless):
    """Any head on BERT. A row's next-sentence loss weighs as much as its masked words."""

    embedding_shape: tuple[int, int]
    make_body: Callable[[Table], BERT]
    make_head: Callable[..., Head]
    tie_weights: bool = True
    predicts_next: bool = True

    def setup(self) -> None:
        self.embedding = Table(self.embedding_shape, nn.initializers.normal(0.05))
        self.body = self.make_body(self.embedding)
        self.transform, self.norm = Dense(self.embedding_shape[1]), LayerNorm(self.body.epsilon)
        self.head = self.make_head(tied=self.embedding) if self.tie_weights else self.make_head()
        self.next_sentence = Dense(2)

    def outputs(
        self, text: Packed, picks_BE: jax.Array, dropout_rate: Rate = None
    ) -> tuple[jax.Array, jax.Array]:
        """What the head reads at the picks [B, E, D], and the next-sentence logits [B, 2]."""
        x_BED = self.body.tokens(text, jnp.pad(picks_BE, ((0, 0), (1, 0))), dropout_rate)
        logits_B2 = jnp.float32(self.next_sentence(self.body.pool(x_BED[:, 0])))
        return self.norm(gelu(self.transform(x_BED[:, 1:]))), logits_B2

    def loss(
        self, batch: MaskedBatch, state: Any, dropout_rate: Rate = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        hidden_BED, logits_B2 = self.outputs(batch.text, batch.picks, dropout_rate)
        total, weight = self.head.loss(hidden_BED, batch.targets, batch.weights)
        if self.predicts_next:
            total -= _right(logits_B2, batch.is_random) @ batch.weights.sum(1)
        return total, (Tally(total, jnp.maximum(weight, 1e-6), batch.text.real.sum()), state)

    def score(self, batch: MaskedBatch) -> tuple[jax.Array, jax.Array]:
        """The exact log-probability of each target [B, E], and of each pair's label [B]."""
        hidden_BED, logits_B2 = self.outputs(batch.text, batch.picks)
        return self.head.log_prob(hidden_BED, batch.targets), _right(logits_B2, batch.is_random)

    def fill(self, text: Packed, picks_BE: jax.Array, allowed_V: jax.Array) -> jax.Array:
        """The likeliest allowed token at each pick."""
        log_probs_BEV = self.head.log_probs(self.outputs(text, picks_BE)[0])
        return jax.lax.top_k(jnp.where(allowed_V, log_probs_BEV, -jnp.inf), 1)[1][..., 0]


def _right(logits_B2: jax.Array, labels_B: jax.Array) -> jax.Array:
    return jax.nn.log_sigmoid((logits_B2[:, 1] - logits_B2[:, 0]) * (2 * labels_B - 1))
