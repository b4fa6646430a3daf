"""The sampled objectives, each written once as a function of scores.

Each takes the `Candidates` of some positions and returns the loss at each position. s is a word's
score, q the noise distribution and K the number of samples.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

_TINY = 1e-30


class Candidates(NamedTuple):
    """A target [...] and noise words [..., K] at each position. The leading axes broadcast."""

    target: jax.Array
    """s of the target."""
    noise: jax.Array
    """s of the noise words."""
    target_log_kq: jax.Array
    """log(K q) of the target."""
    noise_log_kq: jax.Array
    """log(K q) of the noise words."""
    hits: jax.Array
    """True where a noise word is the target."""
    noise_weight: float = 1.0
    """How many of the K samples each noise word stands for."""


def importance(c: Candidates) -> jax.Array:
    """Cross-entropy among the target, with logit s, and the samples, with logits s - log(K q).

    With hits masked, the samples estimate the rest of Z without bias, so the gradient tends to the
    exact one. Correcting the target's logit too would leave a bias that no K removes.
    """
    noise = c.noise - c.noise_log_kq
    top = jax.lax.stop_gradient(noise.max(-1))
    rest = jnp.where(c.hits, 0, jnp.exp(noise - top[..., None])).sum(-1) * c.noise_weight
    log_rest = jnp.log(jnp.where(rest > _TINY, rest, 1)) + top
    return jnp.where(rest > _TINY, softplus(log_rest - c.target), 0)


def bengio_senecal(c: Candidates) -> jax.Array:
    """Bengio and Senécal's estimator (2003), where the samples alone estimate Z.

    It gives a gradient estimate, but as a loss it has no lower bound, so no head trains with it.
    """
    return jax.nn.logsumexp(c.noise - c.noise_log_kq, axis=-1) - c.target


def nce(c: Candidates) -> jax.Array:
    """Logistic loss on s - log(K q), with Z fixed at 1 (Mnih and Teh, 2012). Hits are kept."""
    return negative(c._replace(target=c.target - c.target_log_kq, noise=c.noise - c.noise_log_kq))


def negative(c: Candidates) -> jax.Array:
    """Logistic loss on s itself (Mikolov et al., 2013). Its optimum is s = log p - log(K q)."""
    return softplus(-c.target) + c.noise_weight * softplus(c.noise).sum(-1)


@jax.custom_jvp
def softplus(x: jax.Array) -> jax.Array:
    """log(1 + exp x), at a fraction of the cost of `jax.nn.softplus`, which also guards inf."""
    return jnp.maximum(x, 0) + jnp.log1p(jnp.exp(-jnp.abs(x)))


softplus.defjvps(lambda d_x, _, x: d_x * jax.nn.sigmoid(x))
