"""Batched beam search. B counts inputs, K the beam, and L the places of an output."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from seqjax.data.vocabulary import EOS_ID
from seqjax.layers.columns import take

_BLOCK = 256

BeamStep = Callable[[Any, jax.Array, jax.Array], tuple[jax.Array, Any]]
"""From a state, each hypothesis's last token [B, K], and the earlier hypothesis that it continues
[B, K], to the log-probabilities of the next token [B, K, V] and the new state."""


class Hypotheses(NamedTuple):
    """Tokens [B, K, L], filled up with the stop token, and scores [B, K]: best first."""

    tokens: jax.Array
    scores: jax.Array


def beam_search(
    step: BeamStep,
    state: Any,
    limits_B: jax.Array,
    capacity: int,
    beam_size: int,
    length_penalty: jax.Array | float = 1.0,
    n_best: jax.Array | int = 1,
    stop: int = EOS_ID,
) -> Hypotheses:
    """The best outputs by log p / length ** length_penalty, where the length counts `stop`.

    Each step keeps the `beam_size` likeliest continuations, and sets aside those that end. So a
    beam of 1 is greedy. The search ends when no hypothesis could still enter the `n_best`, even if
    it reached the longest length at no cost. Only those are meaningful; a missing one scores -inf.

    Args:
      step: the model. The first token that it reads is `stop`.
      state: its state before that.
      limits_B: the longest output of each input, up to `capacity`; 0 for a row that is padding.
    """
    size, slots_K = len(limits_B), jnp.arange(beam_size)
    none = Hypotheses(
        jnp.full((size, beam_size, capacity), stop), jnp.full((size, beam_size), -jnp.inf)
    )

    def goes_on(loop: Any) -> jax.Array:
        _, alive, ended, *_ = loop
        bound_B = alive.scores.max(1) / jnp.maximum(limits_B, 1) ** length_penalty
        return (bound_B > ended.scores[:, n_best - 1]).any()

    def advance(loop: Any) -> Any:
        at, alive, ended, last_BK, parents_BK, state = loop
        log_probs_BKV, state = step(state, last_BK, parents_BK)
        words = log_probs_BKV.shape[-1]
        totals_BK, chosen_BK = _best(alive.scores, log_probs_BKV)
        must_end_B1 = (at + 1 >= limits_B)[:, None]
        totals_BK = jnp.where(must_end_B1, alive.scores + log_probs_BKV[..., stop], totals_BK)
        parents_BK, last_BK = divmod(
            jnp.where(must_end_B1, slots_K * words + stop, chosen_BK), words
        )
        tokens_BKL = take(alive.tokens, parents_BK).at[:, :, at].set(last_BK)

        scores_BK = jnp.where(last_BK == stop, totals_BK / (at + 1.0) ** length_penalty, -jnp.inf)
        scores_BK, best_BK = jax.lax.top_k(jnp.hstack([ended.scores, scores_BK]), beam_size)
        ended = Hypotheses(take(jnp.hstack([ended.tokens, tokens_BKL]), best_BK), scores_BK)
        alive = Hypotheses(tokens_BKL, jnp.where(last_BK == stop, -jnp.inf, totals_BK))
        return at + 1, alive, ended, last_BK, parents_BK, state

    first = none._replace(scores=jnp.where((slots_K == 0) & (limits_B[:, None] > 0), 0.0, -jnp.inf))
    parents_BK = jnp.zeros((size, beam_size), jnp.int32)
    start = jnp.int32(0), first, none, none.tokens[:, :, 0], parents_BK, state
    return jax.lax.while_loop(goes_on, advance, start)[2]


def _best(scores_BK: jax.Array, log_probs_BKV: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The K highest sums, and their places among the K × V.

    They lie in the K blocks of words with the highest maxima, which cost far less to find.
    """
    size, beam_size, words = log_probs_BKV.shape
    block = next(n for n in range(min(_BLOCK, words), 0, -1) if words % n == 0)
    blocks_BGW, count = log_probs_BKV.reshape(size, -1, block), words // block
    before_BG = scores_BK.repeat(count, axis=1)
    _, blocks_BK = jax.lax.top_k(before_BG + blocks_BGW.max(2), beam_size)
    totals_BKW = take(before_BG, blocks_BK)[..., None] + take(blocks_BGW, blocks_BK)
    totals_BK, at_BK = jax.lax.top_k(totals_BKW.reshape(size, -1), beam_size)
    return totals_BK, take(blocks_BK, at_BK // block) * block + at_BK % block
