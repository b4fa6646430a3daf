"""Greedy choice, and sampling with a temperature, top-k and top-p."""

import dataclasses
import math

import jax
import jax.numpy as jnp


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Sampling:
    """None leaves a part out, and no temperature means the greedy choice. Only `top_k` is static.

    The temperature comes first. Then the `top_k` likeliest words are kept, and of those the fewest
    that hold the share `top_p` of their probability (Holtzman et al., 2020), with their ties.
    """

    temperature: float | None = None
    top_k: int | None = dataclasses.field(default=None, metadata={"static": True})
    top_p: float | None = None

    def __call__(self, scores_BV: jax.Array, key: jax.Array) -> jax.Array:
        """A word for each row of log-probabilities, which need not be normalised."""
        if self.temperature is None:
            return jax.lax.top_k(scores_BV, 1)[1][:, 0]  # On a CPU, faster than argmax.
        if self.top_k is not None:
            scores_BK, words_BK = jax.lax.top_k(scores_BV, self.top_k)
            chosen_B = dataclasses.replace(self, top_k=None)(scores_BK, key)
            return words_BK[jnp.arange(len(words_BK)), chosen_B]
        odds_BV = jnp.exp((scores_BV - scores_BV.max(-1, keepdims=True)) / self.temperature)
        if self.top_p is not None:
            odds_BV *= _nucleus(odds_BV, self.top_p)
        return _draw(odds_BV, key)


def _draw(odds_BV: jax.Array, key: jax.Array) -> jax.Array:
    """A block of words, then a word in it. That takes 2 √V random numbers in place of V."""
    rows, words = odds_BV.shape
    size, keys = math.isqrt(words), jax.random.split(key)
    odds_BGW = jnp.pad(odds_BV, ((0, 0), (0, -words % size))).reshape(rows, -1, size)
    blocks_B = jax.random.categorical(keys[0], jnp.log(odds_BGW.sum(2)))
    odds_BW = odds_BGW[jnp.arange(rows), blocks_B]
    return blocks_B * size + jax.random.categorical(keys[1], jnp.log(odds_BW))


def _nucleus(odds_BV: jax.Array, share: float) -> jax.Array:
    """Marks the highest odds that together hold `share` of their row.

    Floats from 0 to 1 are ordered as their bits are, so 30 halvings find the exact threshold with
    no sort.
    """
    bits_BV, wanted_B = jax.lax.bitcast_convert_type(odds_BV, jnp.int32), share * odds_BV.sum(-1)

    def refine(round_: jax.Array, threshold_B1: jax.Array) -> jax.Array:
        higher_B1 = threshold_B1 | 1 << (29 - round_)
        held_B = jnp.where(bits_BV >= higher_B1, odds_BV, 0).sum(-1)
        return jnp.where(((held_B >= wanted_B) & (held_B > 0))[:, None], higher_B1, threshold_B1)

    return bits_BV >= jax.lax.fori_loop(0, 30, refine, jnp.zeros((len(odds_BV), 1), jnp.int32))
