"""Noise distributions for the sampled heads, and draws from them in constant time."""

import jax
import jax.numpy as jnp
import numpy as np

from seqjax.data.vocabulary import ranks


def noise_distribution(unigram: np.ndarray, kind: str, power: float) -> np.ndarray:
    """q(w) for every word, all above zero.

    Args:
      unigram: each word's share of the text, all above zero.
      kind: `uniform`; `log_uniform`, with q ∝ log((r + 2) / (r + 1)) at frequency rank r; or
        `unigram`, with q ∝ unigram ** power.
      power: the exponent of `unigram`.
    """
    match kind:
        case "uniform":
            weights = np.ones(len(unigram))
        case "log_uniform":
            weights = np.log1p(1 / (ranks(unigram) + 1.0))
        case "unigram":
            weights = unigram**power
        case _:
            raise ValueError(f"noise must be uniform, log_uniform or unigram, not {kind!r}")
    return weights / weights.sum()


def alias_table(q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walker's table: slot w gives word w with probability keep[w], and alias[w] otherwise.

    Slots with less than the mean probability are filled in turn from those with more. A donor that
    falls below the mean is filled by the next donor. Running sums find all the pairs at once.
    """
    keep = q * len(q)
    alias = np.arange(len(q), dtype=np.int32)
    is_donor = keep >= min(1, keep.max())
    short, donors = np.flatnonzero(~is_donor), np.flatnonzero(is_donor)
    needed = np.concatenate([[0], np.cumsum(1 - keep[short])])
    spare = np.cumsum(keep[donors] - 1)[:-1]
    alias[short] = donors[np.searchsorted(spare, needed[:-1], side="right")]
    given = needed[np.searchsorted(needed[:-1], spare, side="left")]
    keep[donors] = np.append(1 - (given - spare), 1)
    alias[donors[:-1]] = donors[1:]
    return keep, alias


def draw(q: np.ndarray, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Word ids drawn from q, with replacement."""
    keep, alias = alias_table(q)
    slot_key, coin_key = jax.random.split(key)
    slots = jax.random.randint(slot_key, shape, 0, len(q))
    kept = jax.random.uniform(coin_key, shape) < jnp.asarray(keep, jnp.float32)[slots]
    return jnp.where(kept, slots, jnp.asarray(alias)[slots])
