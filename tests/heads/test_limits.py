"""What each sampled objective tends to."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from seqjax import heads
from seqjax.heads.diagnostics import gradient_errors

V, D, N = 12, 4, 6
rng = np.random.default_rng(0)
COUNTS = 100 // np.arange(1, V + 1)
HIDDEN, TARGETS = rng.normal(size=(N, D)).astype("f"), np.array([0, 0, 1, 2, 5, 11])
TABLE, BIAS = 0.5 * rng.normal(size=(V, D)).astype("f"), rng.normal(size=V).astype("f")


def gradient_error(kind, num_samples, hidden, bias, **options):
    """The distance of one sampled gradient from the exact one, as a share of the exact one."""
    params = {"table": {"rows": jnp.asarray(TABLE)}, "bias": {"rows": jnp.asarray(bias)}}

    def gradient(head):
        def loss(params):
            rngs = {"noise": jax.random.key(0)}
            return head.apply({"params": params}, hidden, TARGETS, method="loss", rngs=rngs)[0]

        return np.concatenate([g.ravel() for g in jax.tree.leaves(jax.jit(jax.grad(loss))(params))])

    exact = gradient(heads.Full(COUNTS, D))
    sampled = gradient(kind(COUNTS, D, num_samples=num_samples, **options))
    return np.linalg.norm(sampled - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize(
    "options", [{}, {"noise": "uniform"}, {"noise": "log_uniform", "share_noise": False}]
)
def test_importance_sampling_tends_to_the_exact_gradient(options):
    assert gradient_error(heads.Importance, 2, HIDDEN, BIAS, **options) > 0.2
    assert gradient_error(heads.Importance, 200_000, HIDDEN, BIAS, **options) < 0.01


def test_nce_tends_to_the_exact_gradient_only_where_log_z_is_zero_and_negative_does_not():
    hidden = np.tile(HIDDEN[:1], (N, 1))
    normalised = BIAS - jax.nn.logsumexp(hidden[0] @ TABLE.T + BIAS)
    assert gradient_error(heads.NCE, 200_000, hidden, normalised) < 0.01
    assert gradient_error(heads.NCE, 200_000, hidden, normalised + 1) > 0.5
    assert gradient_error(heads.Negative, 200_000, hidden, normalised) > 100


@pytest.mark.parametrize("kind", [heads.NCE, heads.Negative])
def test_the_corrected_optimum_is_the_true_distribution(kind):
    """With zero hidden states only the bias learns, from a truth far from the noise."""
    truth = np.arange(1, V + 1)
    targets, head = (
        np.repeat(np.arange(V), truth),
        kind(COUNTS, D, num_samples=5, share_noise=False),
    )
    hidden, key = np.zeros((len(targets), D), "f"), jax.random.key(0)
    optimizer = optax.adam(optax.linear_schedule(0.1, 0, 3000))

    def step(state, key):
        loss = functools.partial(head.apply, method="loss", rngs={"noise": key})
        gradient, _ = jax.grad(loss, has_aux=True)(state[0], hidden, targets)
        updates, moments = optimizer.update(gradient, state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    start = head.init(key, hidden, targets, method="loss")
    (end, _), _ = jax.lax.scan(step, (start, optimizer.init(start)), jax.random.split(key, 3000))
    learnt = np.exp(head.apply(end, hidden[0], method="log_probs"))
    np.testing.assert_allclose(learnt, truth / truth.sum(), rtol=0.06)
    assert abs(head.apply(end, hidden, targets, method="score").log_z[0]) < 0.05
    uncorrected = jax.nn.softmax(end["params"]["bias"]["rows"])
    assert np.allclose(uncorrected, learnt, rtol=0.1) == (kind is heads.NCE)


def test_the_gradient_study_shows_bias_and_variance_falling_with_k():
    q = COUNTS / COUNTS.sum()
    few, many = (gradient_errors(HIDDEN, TARGETS, TABLE, BIAS, q, k, 400) for k in (2, 2000))
    for name in ("importance", "bengio_senecal", "nce"):
        assert few[name]["squared_bias"] > 0.01 > 100 * abs(many[name]["squared_bias"])
        assert few[name]["variance"] > 20 * many[name]["variance"] > 0
    assert many["negative"]["squared_bias"] > 1
