import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from seqjax.kernels import AttentionMask, masked_softmax
from seqjax.layers.attention import AdditiveScores, MultiHeadAttention
from seqjax.layers.positions import sinusoids
from seqjax.layers.transformer import Transformer

rng = np.random.default_rng(0)
X, SOURCE = (rng.normal(size=(2, length, 8)).astype(np.float32) for length in (5, 7))
REAL = np.arange(7) < np.array([[7], [4]])
KEY = jax.random.key(0)
close = functools.partial(np.testing.assert_allclose, atol=2e-4, rtol=1e-4)


def shaken(module, method):
    """No bias is left at zero."""
    variables = jax.jit(functools.partial(module.init, method=method))(KEY)
    return jax.tree.map(lambda x: x + 0.3 * rng.normal(size=x.shape).astype("f"), variables)


def test_a_fully_masked_row_gives_zeros_and_finite_gradients():
    mask = np.array([[True, False, True], [False] * 3])
    scores, weights = jnp.array([[1.0, 90, -2], [3, 4, 5]]), jnp.arange(3.0)
    close(masked_softmax(scores, mask), [jax.nn.softmax(scores[0], where=mask[0]), [0, 0, 0]])
    found = jax.grad(lambda s: (masked_softmax(s, mask) @ weights).sum())(scores)
    expected = jax.grad(lambda s: jax.nn.softmax(s, where=mask[0]) @ weights)(scores[0])
    close(found, [expected, [0, 0, 0]])


@pytest.mark.parametrize("cross", [False, True])
def test_attention_and_its_gradient_equal_flaxs(cross):
    memory, mask = (SOURCE, REAL[:, None]) if cross else (X, np.tri(5, dtype=bool)[None])
    ours = MultiHeadAttention(8, 2)

    def attend(module, x=X):
        return module(
            x, module.memory(memory), AttentionMask(dense=mask) if cross else None, causal=not cross
        )

    params = shaken(ours, attend)["params"]
    renamed = {
        name: {
            "kernel": params[name]["kernel"].reshape(8, 2, 4),
            "bias": params[name]["bias"].reshape(2, 4),
        }
        for name in ("query", "key", "value")
    } | {"out": params["output"] | {"kernel": params["output"]["kernel"].reshape(2, 4, 8)}}
    theirs = functools.partial(nn.MultiHeadAttention(2).apply, {"params": renamed})
    a, b = (
        jax.value_and_grad(lambda x, f=f: jnp.sin(f(x)).sum())(X)
        for f in (
            lambda x: ours.apply({"params": params}, x, method=attend),
            lambda x: theirs(x, memory, mask=mask[:, None]),
        )
    )
    jax.tree.map(close, a, b)


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_a_decoder_ignores_its_sources_padding_and_its_cache_changes_nothing(norm):
    stack = Transformer(8, 2, 2, 16, norm, causal=True)

    def whole(module, source=SOURCE):
        return module(X, source=module.source(source, AttentionMask(dense=REAL[:, None])))[0]

    def in_parts(module):
        source = module.source(SOURCE, AttentionMask(dense=REAL[:, None]))
        first, cache = module(X[:, :3], cache=module.empty_cache(2, 6), source=source)
        return jnp.concatenate([first, module(X[:, 3:], cache=cache, source=source)[0]], axis=1)

    apply = functools.partial(stack.apply, shaken(stack, whole))
    expected = apply(method=whole)
    close(apply(method=in_parts), expected)
    close(apply(np.where(REAL[..., None], SOURCE, 50), method=whole), expected)
    assert not np.allclose(apply(SOURCE[::-1], method=whole), expected, atol=0.01)


def test_additive_scores_and_sinusoids_follow_their_definitions():
    module = AdditiveScores(3)
    variables = shaken(module, lambda m: m(X, SOURCE))
    p = variables["params"]
    q, k = (
        x @ p[n]["kernel"] + p[n]["bias"] for x, n in ((X[1, 2], "query"), (SOURCE[1, 6], "key"))
    )
    close(module.apply(variables, X, SOURCE)[1, 2, 6], np.tanh(q + k) @ p["v"])
    close(sinusoids(4, 4)[3], [np.sin(3), np.cos(3), np.sin(0.03), np.cos(0.03)])
