import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.traverse_util import unflatten_dict

from seqjax.config import validate
from seqjax.data.batches import Batch
from seqjax.data.vocabulary import Vocabulary
from seqjax.kernels.cpu import row_update
from seqjax.tasks.language_modelling import build_model
from seqjax.training import rows
from seqjax.training.optimizer import Optimizer, Rates
from seqjax.training.rows import Masked, Rows

V = 30
rng = np.random.default_rng(0)


def model_and_start(head, tied):
    settings = {"head.name": head, "model.tie_weights": tied, "head.num_samples": 12}
    config = validate({"train.steps": 1, "model.hidden_size": 4, "model.cell": "rnn", **settings})
    model = build_model(config, Vocabulary(range(V), 90 // np.arange(1, V + 1)), None)
    ids = rng.permutation(np.resize([0, 1, 1, 2, 7, 8, 20], (2, 3, 6)), axis=2)  # Many repeats.
    batch = Batch(ids[0], ids[1], np.ones((3, 6), "f"), np.array(True))
    state = model.apply({}, 3, method="initial_state")
    init = jax.jit(functools.partial(model.init, method="loss"))

    def apply(key, *args, **kwargs):
        return model.apply(*args, method=mean_loss, rngs={"noise": key}, **kwargs)

    def mean_loss(module):
        total, aux = module.loss(batch, state)
        return total / aux[0].weight, aux

    return apply, init(jax.random.key(0), batch, state)["params"]


@pytest.mark.parametrize(
    ("head", "tied", "name", "clip", "sparse"),
    [
        ("importance", False, "sgd", None, 3),
        ("importance", True, "sgd", 0.05, 2),
        ("nce", True, "adagrad", None, 2),
        ("negative", False, "adagrad", 0.05, 3),
        ("huffman", False, "adagrad", 0.05, 3),
        ("class", False, "adagrad", 0.05, 3),
        ("adaptive", False, "sgd", 0.05, 1),
        ("full", False, "adagrad", None, 1),
        ("full", True, "sgd", 0.05, 0),
    ],
)
def test_row_updates_equal_plain_autodiff_with_optax(head, tied, name, clip, sparse, monkeypatch):
    monkeypatch.setattr(row_update, "CHUNK_SIZE", 12)
    apply, start = model_and_start(head, tied)
    ours = Optimizer(name)
    theirs = optax.chain(
        optax.clip_by_global_norm(clip or np.inf),
        optax.sgd(0.3) if name == "sgd" else optax.adagrad(0.3, 0.0, 1e-12),
    )

    def by_row(state, key):
        _, _, gradients = rows.value_and_gradients(functools.partial(apply, key), state[0])
        assert sum(isinstance(g, Rows | Masked) for g in gradients.values()) == sparse
        return ours.update(*state, gradients, Rates(0.3, None, clip)), None

    def dense(state, key):
        gradients = jax.grad(lambda params: apply(key, {"params": params})[0])(state[0])
        updates, moments = theirs.update(gradients, state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    keys = jax.random.split(jax.random.key(1), 3)
    (a, _), _ = jax.lax.scan(by_row, (start, ours.init(start)), keys)
    (b, _), _ = jax.lax.scan(dense, (start, theirs.init(start)), keys)
    assert not np.allclose(a["embedding"]["rows"], start["embedding"]["rows"], atol=1e-4)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=2e-4), a, b)


@pytest.mark.parametrize("small_table", [0, 2**22])
def test_the_class_head_leaves_the_pages_of_other_classes_alone(small_table, monkeypatch):
    monkeypatch.setattr(row_update, "SMALL_TABLE_SIZE", small_table)
    apply, params = model_and_start("class", False)
    adamw = Optimizer("adamw")

    @functools.partial(jax.jit, static_argnums=0)
    def table_after_a_step(by_row):
        *_, gradients = rows.value_and_gradients(
            functools.partial(apply, jax.random.key(0)), params, by_row
        )
        stepped, _ = adamw.update(params, adamw.init(params), gradients, Rates(0.1, 0.5))
        return stepped["head"]["table"]["rows"]

    lazy, dense = table_after_a_step(True), table_after_a_step(False)
    used = np.array([True, True, False, True, False])  # Classes of six; words 0-2, 7, 8 and 20.
    np.testing.assert_allclose(lazy[used], dense[used], atol=1e-5)
    np.testing.assert_array_equal(lazy[~used], params["head"]["table"]["rows"][~used])
    assert (lazy[~used] != dense[~used]).all()


def test_row_updates_can_be_turned_off():
    apply, params = model_and_start("nce", False)
    apply = functools.partial(apply, jax.random.key(0))
    gradients = jax.eval_shape(
        lambda p: rows.value_and_gradients(apply, p, by_row=False)[2], params
    )
    assert jax.tree.map(jnp.shape, unflatten_dict(gradients)) == jax.tree.map(jnp.shape, params)


def test_adamw_is_optax_on_the_rows_that_are_read_and_lazy_on_the_others(monkeypatch):
    monkeypatch.setattr(row_update, "CHUNK_SIZE", 4)
    ours = Optimizer("adamw")
    theirs = optax.adamw(0.1, weight_decay=0.5, mask={"table": True, "bias": False})
    start = {"table": jnp.ones((8, 2)), "bias": jnp.ones(3)}
    a, b = (start, ours.init(start)), (start, theirs.init(start))
    ids = jnp.array([5, 1, 8, 5, 0, 3, 6])  # 8 is no row.
    for _ in range(3):
        values, bias = jnp.asarray(rng.normal(size=(7, 2))), jnp.asarray(rng.normal(size=3))
        a = ours.update(*a, {("table",): Rows(ids, values), ("bias",): bias}, Rates(0.1, 0.5))
        table = jnp.zeros((8, 2)).at[ids].add(values, mode="drop")
        updates, moments = theirs.update({"table": table, "bias": bias}, b[1], b[0])
        b = optax.apply_updates(b[0], updates), moments
    read = np.isin(np.arange(8), ids)
    np.testing.assert_allclose(a[0]["table"][read], b[0]["table"][read], atol=1e-5)
    np.testing.assert_allclose(a[0]["bias"], b[0]["bias"], atol=1e-5)
    np.testing.assert_array_equal(a[0]["table"][~read], 1)
