import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from seqjax import heads
from seqjax.heads import Tiles, huffman, sampled
from seqjax.layers import ragged

pytestmark = pytest.mark.usefixtures("quick_compiles")

V, D, G, N, M = 90, 5, 4, 6, 7
rng = np.random.default_rng(0)
COUNTS = rng.permutation(900 // np.arange(1, V + 1))
WEIGHTS = rng.random((G, N, M), np.float32) * (abs(np.arange(N)[:, None] - np.arange(M)) < 2)
HIDDEN, TARGETS = rng.normal(size=(G, N, D)).astype(np.float32), rng.integers(V, size=(G, M))
KEY = jax.random.key(0)


def trained(head):
    variables = jax.jit(functools.partial(head.init, method="loss"))(KEY, HIDDEN[0], TARGETS[0, :N])
    return jax.tree.map(lambda x: x + rng.normal(size=x.shape).astype(np.float32), variables)


def tile_loss(head, variables, hidden=HIDDEN, key=KEY):
    tiles = Tiles(jnp.asarray(hidden), jnp.asarray(TARGETS), jnp.asarray(WEIGHTS), 3)
    return head.apply(variables, tiles, method="tile_loss", rngs={"noise": key}).total


def exact(head, variables, hidden=HIDDEN):
    log_probs = head.apply(variables, hidden, method="log_probs")
    return -(jnp.take_along_axis(log_probs, TARGETS[:, None], 2) * WEIGHTS).sum()


@pytest.mark.parametrize("name", heads.HEADS)
def test_tiles_are_scored_exactly_and_exact_heads_train_on_that(name, monkeypatch):
    monkeypatch.setattr(huffman, "TOP_NODES", V)
    head = heads.HEADS[name](COUNTS, D)
    variables = trained(head)
    expected = jax.jit(jax.value_and_grad(functools.partial(exact, head), (0, 1)))(
        variables, HIDDEN
    )
    tiles = Tiles(jnp.asarray(HIDDEN), jnp.asarray(TARGETS), jnp.asarray(WEIGHTS), 3)
    found = jax.jit(lambda v: head.apply(v, tiles, method="tile_log_prob"))(variables)
    np.testing.assert_allclose(-found, expected[0], rtol=1e-5)
    if not isinstance(head, sampled.Sampled):
        loss = jax.jit(jax.value_and_grad(functools.partial(tile_loss, head), (0, 1)))
        close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4)
        jax.tree.map(close, loss(variables, HIDDEN), expected)


def test_huffman_tiles_with_too_many_nodes_are_unbiased(monkeypatch):
    monkeypatch.setattr(huffman, "TOP_NODES", 3)
    head = heads.Huffman(COUNTS, D)
    variables = trained(head)
    draw = jax.jit(jax.vmap(lambda key: tile_loss(head, variables, key=key)))
    losses = draw(jax.random.split(KEY, 4000))
    assert losses.std() > 0
    np.testing.assert_allclose(losses.mean(), exact(head, variables), rtol=3e-3)


@pytest.mark.parametrize("name", ["importance", "nce", "negative"])
def test_sampled_tiles_equal_their_pairs_with_the_same_noise(name, monkeypatch):
    noise = np.array([TARGETS[0, 0], 3, 3, 8])
    monkeypatch.setattr(sampled, "TILE_NOISE", 2)
    monkeypatch.setattr(sampled, "draw", lambda q, key, shape: jnp.resize(noise, shape))
    head = heads.HEADS[name](COUNTS, D, num_samples=4)
    variables = trained(head)
    pairs = Tiles(HIDDEN, TARGETS, WEIGHTS, 3).pairs()
    expected, _ = head.apply(variables, *pairs, method="loss", rngs={"noise": KEY})
    np.testing.assert_allclose(tile_loss(head, variables), expected, rtol=1e-5)


def test_lists_that_fit_are_packed_whole():
    owners, places, weights = ragged.pack(jnp.array([2, 0, 3, 0]), 7, jnp.float32(0.99))
    assert (owners[:5].tolist(), places[:5].tolist()) == ([0, 0, 2, 2, 2], [0, 1, 0, 1, 2])
    assert weights.tolist() == [1, 1, 1, 1, 1, 0, 0]
