import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from seqjax.kernels import CELLS, StateResets
from seqjax.layers.dropout import dropout
from seqjax.layers.recurrent import Recurrent
from seqjax.layers.table import Table
from seqjax.models.rnn import RNN

T, B, X, H = 6, 3, 5, 4
rng = np.random.default_rng(0)


def randomised(tree):
    return jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), tree)


def flax_cell(cell, params, inputs, state):
    """The same layer from Flax's cells, differentiated by JAX."""
    names = {"rnn": [""], "gru": "rzn", "lstm": "ifgo"}[cell]
    w, u, b = (
        jnp.split(params[name], len(names), -1)
        for name in ("input_kernel", "recurrent_kernel", "bias")
    )
    theirs = {}
    for index, name in enumerate(names):
        theirs[f"i{name}"], theirs[f"h{name}"] = {"kernel": w[index]}, {"kernel": u[index]}
        theirs[f"{'h' if cell == 'lstm' else 'i'}{name}"]["bias"] = b[index]
    if cell == "gru":
        theirs["hn"]["bias"] = params["recurrent_bias"]
    module = {"rnn": nn.SimpleCell, "gru": nn.GRUCell, "lstm": nn.LSTMCell}[cell](H)
    carry = state[::-1] if cell == "lstm" else state[0]
    carry, outputs = jax.lax.scan(
        lambda c, x: module.apply({"params": theirs}, c, x), carry, inputs
    )
    return outputs, carry[::-1] if cell == "lstm" else (carry,)


@pytest.mark.parametrize("cell", CELLS)
def test_outputs_and_gradients_match_flax_with_non_zero_biases(cell):
    layer = Recurrent(cell, H)
    inputs, state = randomised((np.zeros((T, B, X)), (np.zeros((B, H)),) * CELLS[cell].states))
    params = randomised(jax.eval_shape(layer.init, jax.random.key(0), inputs, state)["params"])
    cotangents = randomised((np.zeros((T, B, H)), state))

    def both(function):
        value, backward = jax.vjp(function, params, inputs, state)
        return jax.tree.leaves((value, backward(cotangents)))

    ours = both(lambda p, x, s: layer.apply({"params": p}, x, s))
    for a, b in zip(ours, both(lambda *args: flax_cell(cell, *args)), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4)


def test_lstm_has_one_bias():
    state = (jnp.zeros((1, 100)),) * 2
    shapes = jax.eval_shape(
        Recurrent("lstm", 100).init, jax.random.key(0), jnp.zeros((1, 1, 500)), state
    )
    assert sum(x.size for x in jax.tree.leaves(shapes)) == 4 * (100 * 500 + 100**2 + 100)


def test_a_carried_state_continues_the_text_and_no_position_sees_the_future():
    model = RNN(Table((9, X)), "lstm", H, num_layers=2)
    ids, start = rng.integers(9, size=(B, T)), model.initial_state(B)
    variables = randomised(jax.eval_shape(model.init, jax.random.key(0), ids, start))
    variables = {"params": jax.tree.map(jnp.asarray, variables["params"])}
    whole, _ = model.apply(variables, ids, start)
    first, state = model.apply(variables, ids[:, :3], start)
    second, _ = model.apply(variables, ids[:, 3:], state)
    np.testing.assert_allclose(np.concatenate([first, second], 1), whole, atol=1e-5)


def test_a_residual_layer_with_zero_weights_passes_its_input_on():
    deep, shallow = (RNN(Table((9, X)), "rnn", H, n, residual=n > 1) for n in (2, 1))
    ids = rng.integers(9, size=(B, T))
    params = deep.init(jax.random.key(0), ids, deep.initial_state(B))["params"]
    params["layer_1"] = jax.tree.map(jnp.zeros_like, params["layer_1"])
    a, b = (m.apply({"params": params}, ids, m.initial_state(B))[0] for m in (deep, shallow))
    assert np.abs(b).max() > 0
    np.testing.assert_allclose(a, b, atol=1e-7)


def test_dropout_takes_a_traced_rate_and_keeps_the_mean():
    class Layer(nn.Module):
        def __call__(self, x, rate):
            return dropout(self, x, rate)

    apply = jax.jit(Layer().apply)
    dropped = apply({}, jnp.ones(100_000), 0.3, rngs={"dropout": jax.random.key(0)})
    assert np.mean(dropped == 0) == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_restart_equals_a_sequence_of_its_own_in_outputs_and_gradients(cell):
    layer, first = Recurrent(cell, H), np.isin(np.arange(T), (0, 4))[:, None].repeat(B, 1)
    inputs, starts = randomised((np.zeros((T, B, X)), (np.zeros((T, B, H)),) * CELLS[cell].states))
    variables = randomised(jax.eval_shape(layer.init, jax.random.key(0), inputs))

    def packed(variables, x, starts):
        return layer.apply(variables, x, None, StateResets.from_starts(first, starts))[0]

    def apart(variables, x, starts):
        parts = ((x[at:stop], tuple(s[at] for s in starts)) for at, stop in ((0, 4), (4, T)))
        return jnp.concatenate([layer.apply(variables, *part)[0] for part in parts])

    found, expected = (
        jax.jit(jax.value_and_grad(lambda *x, f=f: jnp.sin(f(*x)).sum(), (0, 1, 2)))(
            variables, inputs, starts
        )
        for f in (packed, apart)
    )
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), found, expected
    )


def test_projecting_a_small_table_whole_changes_nothing():
    model, ids = RNN(Table((4, X)), "lstm", H, 2), rng.integers(3, size=(B, T))
    state, key = model.initial_state(B), jax.random.key(0)
    variables = randomised(jax.eval_shape(model.init, key, ids, state))

    def loss(variables, rate):  # A rate of 0 takes the other way, and drops nothing.
        return jnp.sin(model.apply(variables, ids, state, rate, rngs={"dropout": key})[0]).sum()

    found, expected = (jax.jit(jax.value_and_grad(loss))(variables, rate) for rate in (None, 0.0))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), found, expected
    )
