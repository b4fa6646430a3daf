"""Scoring and generation against the definition: one pass over each token's own context."""

import functools

import jax
import numpy as np
import pytest

from seqjax.config import validate
from seqjax.data.vocabulary import EOS_ID, Vocabulary
from seqjax.decoding.sampling import Sampling
from seqjax.tasks.language_modelling import build_model, generator_for, window_of
from seqjax.tasks.scorer import Scorer

pytestmark = pytest.mark.usefixtures("quick_compiles")

V, CONTEXT = 23, 20
rng = np.random.default_rng(0)
MODELS = {
    "lstm": {"head.name": "class"},
    "feedforward": {"model.name": "feedforward", "model.order": 4, "head.name": "huffman"},
    "bigram": {"model.name": "feedforward", "model.order": 2, "head.name": "negative"},
    "transformer": {"model.name": "transformer", "head.name": "adaptive", "eval.stride": 7},
    "post-norm": {
        "model.name": "transformer",
        "model.norm": "post",
        "model.positions": "sinusoidal",
        "eval.stride": CONTEXT,
    },
}


@functools.cache
def built(name):
    sizes = {"model.hidden_size": 8, "model.num_layers": 2, "train.seq_len": CONTEXT}
    config = validate({"train.steps": 1} | sizes | MODELS[name])
    module = build_model(config, Vocabulary(range(V), np.full(V, 9)), None)

    def distributions(module, ids):
        return module.head.log_probs(module.body(ids[None], module.initial_state(1))[0][0])

    init = jax.jit(functools.partial(module.init, method=distributions))
    params = init(jax.random.key(0), np.zeros(CONTEXT, int))["params"]
    params = jax.tree.map(lambda x: x + 0.6 * rng.normal(size=x.shape).astype("f"), params)
    window, apply = (
        window_of(config),
        jax.jit(functools.partial(module.apply, method=distributions)),
    )

    def after(text):
        """No cache, and noise in place of the future."""
        inputs = np.append([EOS_ID], text).astype(int)[window.start(len(text)) if window else 0 :]
        future = rng.integers(V, size=(CONTEXT if window else 200) - len(inputs))
        return apply({"params": params}, np.append(inputs, future))[len(inputs) - 1]

    return module, params, window, after


@pytest.mark.parametrize("name", MODELS)
def test_each_token_is_scored_once_and_sees_no_future(name):
    module, params, window, after = built(name)
    ids, scorer = rng.integers(V, size=150).astype(np.int32), Scorer(module, window)
    scored = scorer(params, ids)
    assert scored.targets.tolist() == ids.tolist()
    expected = [after(ids[:at])[ids[at]] for at in range(len(ids))]
    np.testing.assert_allclose(scored.log_prob, expected, atol=1e-3)

    edges = np.array([0, 1, 60, 64, 78, 150])
    starts = np.repeat(edges[:-1], np.diff(edges))
    expected = [after(ids[start:at])[ids[at]] for at, start in enumerate(starts)]
    np.testing.assert_allclose(scorer.lines(params, ids, edges).log_prob, expected, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("sizes", [(0, 3), (37, 50)])
def test_cached_decoding_equals_uncached_for_prompts_of_any_length(name, sizes):
    module, params, window, after = built(name)
    prompts = [rng.integers(V, size=size) for size in sizes]
    rows = generator_for(module, window)(params, prompts, 135, Sampling())
    for prompt, row in zip(prompts, rows, strict=True):
        assert len(row) == 135
        for at, token in enumerate(row):
            log_probs = after(np.append(prompt, row[:at]))
            assert log_probs[token] > log_probs.max() - 1e-3


def test_a_window_gives_every_token_all_but_a_stride_of_its_context():
    window = built("transformer")[2]
    seen = [at + 1 - window.start(at) for at in range(CONTEXT, 100)]
    assert (min(seen), max(seen)) == (CONTEXT - 6, CONTEXT)
