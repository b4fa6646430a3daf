import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from seqjax import heads, kernels
from seqjax.kernels.cpu import softmax

pytestmark = pytest.mark.usefixtures("quick_compiles")

V, D, N = 37, 6, 50
rng = np.random.default_rng(0)
COUNTS = rng.permutation(np.append(400 // np.arange(1, V), 0))  # Unsorted, and one never occurs.
# One large group, several small and nested ones, and words with no path.
PATHS = tuple([("a",)] * 22 + [("a", "b")] * 3 + [("c", "d", "e")] * 2 + [("f",)] + [()] * 9)
EXACT = {
    "full": heads.Full(COUNTS, D),
    "class": heads.Class(COUNTS, D),
    "class-balanced": heads.Class(COUNTS, D, grouping="balanced"),
    "class-paths": heads.Class(COUNTS, D, paths=PATHS),
    "huffman": heads.Huffman(COUNTS, D),
    "huffman-balanced": heads.Huffman(COUNTS, D, grouping="balanced"),
    "huffman-paths": heads.Huffman(COUNTS, D, paths=PATHS),
    "adaptive": heads.Adaptive(COUNTS, D),
    "adaptive-cutoffs": heads.Adaptive(COUNTS, D, cutoffs=(3, 10, 30)),
}
ALL = EXACT | {
    "importance": heads.Importance(COUNTS, D, num_samples=8),
    "nce": heads.NCE(COUNTS, D, num_samples=8, noise="log_uniform", share_noise=False),
    "negative": heads.Negative(COUNTS, D, num_samples=8),
}
HIDDEN = rng.normal(size=(N, D)).astype(np.float32)
# Uniform targets put far more in the adaptive clusters than the counts predict: they overflow.
TARGETS = np.append(np.arange(V), rng.integers(V, size=N - V))
KEY = jax.random.key(0)


@functools.cache
def initial(name):
    return jax.jit(functools.partial(ALL[name].init, method="loss"))(KEY, HIDDEN, TARGETS)


def trained(name):
    return jax.tree.map(lambda x: x + rng.normal(size=x.shape).astype(np.float32), initial(name))


def call(name, method):
    return jax.jit(functools.partial(ALL[name].apply, method=method, rngs={"noise": KEY}))


@pytest.mark.parametrize("name", ALL)
def test_the_distribution_sums_to_one_and_agrees_with_the_scores_of_targets(name):
    variables = trained(name)
    log_probs = call(name, "log_probs")(variables, HIDDEN)
    np.testing.assert_allclose(np.exp(log_probs).sum(1), 1, rtol=1e-5)
    scores = call(name, "log_prob")(variables, HIDDEN.reshape(5, 10, D), TARGETS.reshape(5, 10))
    np.testing.assert_allclose(scores.ravel(), log_probs[np.arange(N), TARGETS], atol=1e-4)


@pytest.mark.parametrize("name", ALL)
def test_an_untrained_head_is_the_unigram_model(name):
    log_probs = call(name, "log_probs")(initial(name), np.zeros((N, D), np.float32))
    counts = np.maximum(COUNTS, 1)
    np.testing.assert_allclose(np.exp(log_probs[0]), counts / counts.sum(), rtol=1e-4)


@pytest.mark.parametrize("name", EXACT)
def test_loss_and_gradient_are_those_of_the_distribution(name):
    head, variables = ALL[name], trained(name)
    weights = rng.choice(np.float32([0, 0.5, 1]), N)

    def ours(variables, hidden, targets):
        return head.apply(variables, hidden, targets, weights, method="loss")[0]

    def reference(variables, hidden, targets):
        return -head.apply(variables, hidden, method="log_probs")[np.arange(N), targets] @ weights

    functions = [jax.jit(jax.value_and_grad(f, (0, 1))) for f in (ours, reference)]
    # A batch of one word is the worst case for heads that group their targets.
    for targets in (TARGETS, np.zeros(N, int), np.full(N, COUNTS.argmin())):
        a, b = (jax.tree.leaves(f(variables, HIDDEN, targets)) for f in functions)
        for x, y in zip(a, b, strict=True):
            np.testing.assert_allclose(x, y, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", heads.HEADS)
def test_an_id_outside_the_vocabulary_is_nan_unless_it_is_padding(name):
    variables, loss = trained(name), call(name, "loss")
    weights = np.float32(np.arange(N) > 0)
    expected = loss(variables, HIDDEN, TARGETS, weights)
    assert np.isfinite(expected[0]) and expected[1] == N - 1
    for wrong in (V, -1):
        targets = np.append(wrong, TARGETS[1:])
        np.testing.assert_allclose(loss(variables, HIDDEN, targets, weights), expected, rtol=1e-6)
        assert np.isnan(loss(variables, HIDDEN, targets, np.ones(N, np.float32))[0])


def test_the_softmax_in_blocks_equals_optax(monkeypatch):
    monkeypatch.setattr(softmax, "MAX_LOGITS", 1)
    monkeypatch.setattr(softmax, "MIN_BLOCK_SIZE", 16)
    args = 30 * HIDDEN, rng.normal(size=(V, D)).astype("f"), rng.normal(size=V).astype("f")
    weights = np.float32(np.arange(N) % 4 > 0)

    def reference(h, w, b):
        return optax.softmax_cross_entropy_with_integer_labels(h @ w.T + b, TARGETS) @ weights

    a, b = (
        jax.tree.leaves(jax.jit(jax.value_and_grad(f, (0, 1, 2)))(*args))
        for f in (
            lambda *xs: kernels.compute_cross_entropy(*xs, TARGETS, jnp.asarray(weights)),
            reference,
        )
    )
    for x, y in zip(a, b, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-4, atol=1e-3)
    expected = jax.nn.logsumexp(args[0] @ args[1].T + args[2], axis=1)
    np.testing.assert_allclose(jax.jit(kernels.compute_log_partition)(*args), expected, rtol=1e-5)


def test_a_head_trains_inside_a_plain_flax_model():
    class Bigram(nn.Module):
        @nn.compact
        def __call__(self, inputs, targets):
            head, hidden = heads.NCE(COUNTS, 16, num_samples=16), nn.Embed(V, 16)(inputs)
            total, weight = head.loss(hidden, targets)
            return total / weight, head.log_prob(hidden, targets).mean()

    model, optimizer, data = Bigram(), optax.adam(0.05), (TARGETS, (TARGETS + 1) % V)

    def step(state, key):
        gradient, score = jax.grad(model.apply, has_aux=True)(state[0], *data, rngs={"noise": key})
        updates, moments = optimizer.update(gradient, state[1])
        return (optax.apply_updates(state[0], updates), moments), score

    variables = jax.jit(model.init)(KEY, *data)
    _, scores = jax.lax.scan(
        step, (variables, optimizer.init(variables)), jax.random.split(KEY, 200)
    )
    assert scores[0] < -3 and scores[-1] > -0.3


def test_mismatched_shapes_and_bad_cutoffs_are_refused():
    with pytest.raises(ValueError, match="need hidden states of shape"):
        ALL["full"].init(KEY, HIDDEN[:-1], TARGETS, method="loss")
    with pytest.raises(ValueError, match="between 1 and 36"):
        heads.Adaptive(COUNTS, D, cutoffs=(5, V)).init(KEY, HIDDEN, TARGETS, method="loss")


@pytest.mark.parametrize("words", [6, 7, 20, 23])
def test_log_z_is_exact_in_parts_of_any_size(words, monkeypatch):
    monkeypatch.setattr(softmax, "CHUNK_WORD_COUNT", 6)
    hidden, table = np.split(np.random.default_rng(0).normal(size=(5 + words, 3)), [5])
    found = kernels.compute_log_partition(*map(jnp.asarray, (hidden, table, table[:, 0])))
    expected = np.log(np.exp(hidden @ table.T + table[:, 0]).sum(1))
    np.testing.assert_allclose(found, expected, rtol=1e-5)
