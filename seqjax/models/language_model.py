"""A body that reads tokens, joined to a head that predicts the next."""

import operator
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from seqjax.data.batches import Batch
from seqjax.heads import Head, Score
from seqjax.layers.table import Table, uniform
from seqjax.models.body import Body
from seqjax.models.tally import Tally


class LanguageModel(nn.Module):
    """Any head on a body.

    Attributes:
      embedding_shape: the vocabulary's size and the width of an embedding.
      make_body: given the embedding table, the module that turns ids into hidden states.
      make_head: the head; given `tied=`, one that shares the embedding table.
      tie_weights: whether it does.
    """

    embedding_shape: tuple[int, int]
    make_body: Callable[[Table], Body]
    make_head: Callable[..., Head]
    tie_weights: bool = False

    def setup(self) -> None:
        self.embedding = Table(self.embedding_shape, uniform(0.1))
        self.body = self.make_body(self.embedding)
        self.head = self.make_head(tied=self.embedding) if self.tie_weights else self.make_head()

    def initial_state(self, batch_size: int) -> Any:
        """The state at the start of a text."""
        return self.body.initial_state(batch_size)

    def hidden(
        self, batch: Batch, state: Any, dropout_rate: jax.Array | None = None
    ) -> tuple[jax.Array, Any]:
        """Hidden states [B, T, D], and the state for the next batch, cut off from the gradient."""
        fresh = self.initial_state(len(batch.inputs))
        restart_B1 = jnp.reshape(batch.restart, (-1, 1))
        state = jax.tree.map(lambda new, old: jnp.where(restart_B1, new, old), fresh, state)
        hidden_BTD, state = self.body(jnp.asarray(batch.inputs), state, dropout_rate)
        return hidden_BTD, jax.lax.stop_gradient(state)

    def loss(
        self, batch: Batch, state: Any, dropout_rate: jax.Array | None = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        """The head's training loss, summed over the tokens; then the tally and the next state."""
        hidden_BTD, state = self.hidden(batch, state, dropout_rate)
        options = {"noise": batch.noise} if batch.noise else {}
        targets_BT, weights_BT = jnp.asarray(batch.targets), jnp.asarray(batch.weights)
        total, tokens = self.head.loss(hidden_BTD, targets_BT, weights_BT, **options)
        return total, (Tally(total, tokens, tokens), state)

    def score(self, batch: Batch, state: Any) -> tuple[Score, Any]:
        """The exact score of each target, and the next state."""
        hidden_BTD, state = self.hidden(batch, state)
        if batch.offsets is not None:
            at_BS = batch.offsets[:, None] + jnp.arange(batch.targets.shape[1])
            hidden_BTD = jax.vmap(operator.getitem)(hidden_BTD, at_BS)
        return self.head.score(hidden_BTD, jnp.asarray(batch.targets)), state

    def initial_cache(self, batch_size: int) -> Any:
        """The state with which to start `predict`."""
        return self.body.initial_cache(batch_size)

    def predict(self, cache: Any, ids_BT: jax.Array) -> tuple[jax.Array, Any]:
        """Reads more tokens. Returns the log-probabilities of the next [B, V], and the cache."""
        hidden_BTD, cache = self.body(ids_BT, cache)
        return self.head.log_probs(hidden_BTD[:, -1]), cache
