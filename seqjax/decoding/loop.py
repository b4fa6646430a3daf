"""The one decoding loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from seqjax.decoding.sampling import Sampling

OPEN = -1
"""Marks a place whose token is still to be chosen."""

Step = Callable[[Any, jax.Array], tuple[jax.Array, Any]]
"""From a state and more tokens [B, T] to the scores of the next [B, V], and the new state."""


class Decoding(NamedTuple):
    """Rows of tokens [B, L], the model's state, and which rows [B] have chosen the stop token."""

    tokens: Any
    state: Any
    stopped: Any


def decode(
    step: Step,
    start: Decoding,
    size: jax.Array | int,
    choose: Sampling,
    key: jax.Array,
    stop: jax.Array | int = OPEN,
) -> Decoding:
    """Reads column 0, and fills the open places of the next `size` columns.

    A token that is given stays, so rows may have prompts of different lengths. The loop ends early
    once every row has chosen `stop`, and what follows that token in a row is to be ignored.
    """

    def advance(loop: tuple[jax.Array, Decoding]) -> tuple[jax.Array, Decoding]:
        at, (tokens_BL, state, stopped_B) = loop
        scores_BV, state = step(state, tokens_BL[:, at, None])
        chosen_B, open_B = choose(scores_BV, jax.random.fold_in(key, at)), tokens_BL[:, at + 1] < 0
        tokens_BL = tokens_BL.at[:, at + 1].set(jnp.where(open_B, chosen_B, tokens_BL[:, at + 1]))
        return at + 1, Decoding(tokens_BL, state, stopped_B | (open_B & (chosen_B == stop)))

    return jax.lax.while_loop(
        lambda loop: (loop[0] < size) & ~loop[1].stopped.all(), advance, (jnp.int32(0), start)
    )[1]
