"""How far each sampled gradient lies from the exact one."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from seqjax.heads import objectives
from seqjax.heads.base import compute_target_logits
from seqjax.heads.noise import draw

ESTIMATORS = {
    "importance": objectives.importance,
    "bengio_senecal": objectives.bengio_senecal,
    "nce": objectives.nce,
    "negative": objectives.negative,
}


def gradient_errors(
    hidden_ND: jax.Array,
    targets_N: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    q: np.ndarray,
    num_samples: int,
    draws: int,
) -> dict[str, dict[str, float]]:
    """The squared bias and the variance of each estimator's gradient for the hidden states.

    Both are shares of the exact gradient's squared norm. Every estimator sees the same noise words
    and the same scores, shifted so that log Z = 0, as NCE assumes. The squared bias is an unbiased
    estimate, so it may come out just below zero.
    """
    measure = jax.jit(functools.partial(_gradient_errors, q, num_samples, draws))
    return jax.tree.map(float, measure(hidden_ND, targets_N, table_VD, bias_V))


def _gradient_errors(
    q: np.ndarray,
    num_samples: int,
    draws: int,
    hidden_ND: jax.Array,
    targets_N: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
) -> dict[str, dict[str, jax.Array]]:
    logits_NV = hidden_ND @ table_VD.T + bias_V
    log_z_N = jax.nn.logsumexp(logits_NV, axis=1)
    exact_ND = jnp.exp(logits_NV - log_z_N[:, None]) @ table_VD - table_VD[targets_N]
    log_kq_V = jnp.asarray(np.log(num_samples * q), jnp.float32)

    def errors(noise_K: jax.Array) -> dict[str, jax.Array]:
        def losses(h_ND: jax.Array) -> dict[str, jax.Array]:
            candidates = objectives.Candidates(
                compute_target_logits(h_ND, table_VD[targets_N], bias_V[targets_N]) - log_z_N,
                h_ND @ table_VD[noise_K].T + bias_V[noise_K] - log_z_N[:, None],
                log_kq_V[targets_N],
                log_kq_V[noise_K],
                noise_K == targets_N[:, None],
            )
            return {name: estimator(candidates).sum() for name, estimator in ESTIMATORS.items()}

        return jax.tree.map(lambda g_ND: g_ND - exact_ND, jax.jacrev(losses)(hidden_ND))

    def summary(errors_RND: jax.Array) -> dict[str, jax.Array]:
        variance = errors_RND.var(0, ddof=1).sum()
        squared_bias = jnp.square(errors_RND.mean(0)).sum() - variance / draws
        scale = jnp.square(exact_ND).sum()
        return {"squared_bias": squared_bias / scale, "variance": variance / scale}

    noise_RK = draw(q, jax.random.key(0), (draws, num_samples))
    return jax.tree.map(summary, jax.lax.map(errors, noise_RK))
