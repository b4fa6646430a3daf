"""Every implementation of every operation gives the reference's values and gradients."""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from seqjax import kernels
from seqjax.kernels import CELLS, AttentionMask, StateResets, UniqueRows, tuning
from seqjax.kernels.cpu import row_update as cpu_row_update
from seqjax.kernels.cpu import softmax as cpu_softmax
from seqjax.kernels.gpu import attention as gpu_attention
from seqjax.kernels.gpu import softmax as gpu_softmax

pytestmark = pytest.mark.usefixtures("quick_compiles")

N, V, D = 150, 131, 6
rng = np.random.default_rng(0)
TARGETS, IDS = rng.integers(V, size=N), rng.choice([0, 1, 1, 5, 9, 77, V - 1, V], (20, 3))
SEGMENTS = np.array(
    [[1, 1, 1, 2, 2, 3, 3, 3, 3, 3, 0], [1] * 11, [1, 2, 3, 4, 5, 6, 7, 8, 8, 0, 0]]
)
# Some queries, the padding of the first row among them, have no key of their segment here.
SOURCE_SEGMENTS = np.array([[1, 1, 2, 3, 3, 3], [1, 1, 1, 1, 0, 0], [1, 2, 3, 4, 8, 0]])


def draw_normal(*shapes):
    return tuple(rng.normal(size=shape).astype(np.float32) for shape in shapes)


def draw_weights(active_fraction):
    return rng.random(N, np.float32) * (rng.random(N) < active_fraction)


def build_cross_entropy_case(active_fraction, capacity=None, smoothing=0.0):
    options = TARGETS, draw_weights(active_fraction), capacity, smoothing
    return (
        lambda *arrays, **choice: kernels.compute_cross_entropy(*arrays, *options, **choice),
        draw_normal((N, D), (V, D), V),
    )


def build_log_partition_case(active_fraction, capacity=None):
    active = draw_weights(active_fraction) > 0

    def compute(*arrays, **choice):
        log_z = kernels.compute_log_partition(*arrays, active, capacity, **choice)
        return jnp.where(active, log_z, 0)

    return compute, draw_normal((N, D), (V, D), V)


def build_scan_case(name, length, has_resets=False):
    cell, is_start = CELLS[name], rng.random((length, 3)) < 0.3
    width = cell.gates * D

    def scan(kernel, bias, x, state, initial_state, **choice):
        resets = StateResets.from_starts(is_start, initial_state) if has_resets else None
        return kernels.scan_recurrent(cell, 0.3 * kernel, bias, x, state, resets, **choice)

    states = (draw_normal(*[shape] * cell.states) for shape in ((3, D), (length, 3, D)))
    return scan, (*draw_normal((D, width), width, (length, 3, width)), *states)


def build_attention_case(mask, causal=False, key_count=11, transform_weights=None):
    def attend(*arrays, **choice):
        return kernels.compute_attention(*arrays, mask, causal, transform_weights, **choice)

    return attend, draw_normal((3, 2, 11, D), (3, 2, D, key_count), (3, 2, key_count, D))


def multiply_first_groups(hidden, table, **choice):
    groups = jnp.array([3, 0, 3, 8, 1, 1, 2])
    return kernels.multiply_grouped(hidden, table, groups, jnp.int32(5), **choice)[:5]


def step_with_momentum(rows, state, gradient):
    velocity = 0.9 * state["velocity"] + gradient
    count = state["count"] + 1
    return 0.99 * rows - velocity / count, {"velocity": velocity, "count": count}


def update_repeated_rows(table, velocity, values, **choice):
    gradient = kernels.sum_repeated_rows(IDS.ravel(), values, V, **choice)
    state = {"velocity": velocity, "count": jnp.float32(2)}
    return kernels.update_rows(step_with_momentum, table, state, gradient, **choice)


def update_rows_by_id(table, velocity, values, **choice):
    gradient = UniqueRows(jnp.array([0, 2, 3, 9, 70, V, V]), values, by_id=True)
    state = {"velocity": velocity, "count": jnp.float32(2)}
    return kernels.update_rows(step_with_momentum, table, state, gradient, **choice)


SELF_MASK, CROSS_MASK = AttentionMask(SEGMENTS, SEGMENTS), AttentionMask(SEGMENTS, SOURCE_SEGMENTS)
ATTENTION_CASES = {
    "attention": build_attention_case(AttentionMask(), key_count=7),
    "attention_causal": build_attention_case(AttentionMask(), causal=True),
    "attention_packed": build_attention_case(SELF_MASK),
    "attention_packed_causal": build_attention_case(SELF_MASK, causal=True),
    "attention_cross": build_attention_case(CROSS_MASK, key_count=6),
}
CASES = ATTENTION_CASES | {
    "attention_last_keys": build_attention_case(SELF_MASK._replace(last_keys=SEGMENTS + 2)),
    "attention_dense": build_attention_case(AttentionMask(dense=rng.random((3, 11, 11)) < 0.3)),
    "attention_transformed": build_attention_case(SELF_MASK, transform_weights=jnp.square),
    "product": (kernels.multiply_matrices, draw_normal((5, 7), (7, 3))),
    "product_batched": (kernels.multiply_matrices, draw_normal((2, 5, 7), (2, 7, 3))),
    "product_transposed": (kernels.multiply_transposed, draw_normal((5, 7), (3, 7))),
    "product_grouped": (multiply_first_groups, draw_normal((7, 4, D), (9, 5, D))),
    "linear": (kernels.apply_linear, draw_normal((5, 7), (7, 3), 3)),
    "cross_entropy": build_cross_entropy_case(0.8),
    "cross_entropy_smoothed": build_cross_entropy_case(1, smoothing=0.1),
    "cross_entropy_within_capacity": build_cross_entropy_case(0.1, capacity=24),
    "cross_entropy_overflow": build_cross_entropy_case(0.9, capacity=24),
    "log_partition": build_log_partition_case(1),
    "log_partition_within_capacity": build_log_partition_case(0.1, capacity=24),
    "log_partition_overflow": build_log_partition_case(0.9, capacity=24),
    "scan_rnn": build_scan_case("rnn", 4),
    "scan_gru_with_resets": build_scan_case("gru", 4, has_resets=True),
    "scan_lstm": build_scan_case("lstm", 4),
    "scan_lstm_partly_unrolled": build_scan_case("lstm", 7, has_resets=True),
    "rows_added": (
        lambda table, values, **choice: kernels.add_rows(table, IDS, values, **choice),
        draw_normal((V, D), (20, D)),
    ),
    "rows_repeated": (update_repeated_rows, draw_normal((V, D), (V, D), (60, D))),
    "rows_by_id": (update_rows_by_id, draw_normal((V, D), (V, D), (V, D))),
}
NOT_DIFFERENTIATED = ("rows_repeated", "rows_by_id")
TOLERANCES = {"highest": 2e-5, "bfloat16": 3e-2}


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    """Makes the small cases take several tiles, chunks and blocks."""
    monkeypatch.setattr(cpu_softmax, "MAX_LOGITS", 1)
    monkeypatch.setattr(cpu_softmax, "MIN_BLOCK_SIZE", 64)
    monkeypatch.setattr(cpu_softmax, "CHUNK_WORD_COUNT", 50)
    monkeypatch.setattr(cpu_row_update, "CHUNK_SIZE", 2 * D)
    monkeypatch.setattr(cpu_row_update, "SMALL_TABLE_SIZE", 0)
    monkeypatch.setattr(gpu_softmax, "MAX_LOGITS", 1)
    monkeypatch.setattr(gpu_softmax, "MIN_TILE_SIZE", 64)
    monkeypatch.setattr(gpu_attention, "QUERY_BLOCK_SIZE", 4)
    monkeypatch.setattr(tuning, "MAX_UNROLLED_LENGTH", 4)
    monkeypatch.setattr(tuning, "PARTIAL_UNROLL_COUNT", 3)


def evaluate_case(name, implementation, precision="highest"):
    """Returns the case's results, and their gradients under fixed random cotangents."""
    function, arguments = CASES[name]

    def compute(*arguments):
        return jax.tree.map(jnp.float32, function(*arguments, implementation=implementation))

    def compute_with_gradients(*arguments):
        if name in NOT_DIFFERENTIATED:
            return compute(*arguments)
        results, backward = jax.vjp(compute, *arguments)
        generator = np.random.default_rng(1)
        cotangents = jax.tree.map(lambda x: np.float32(generator.normal(size=x.shape)), results)
        return results, backward(cotangents)

    with jax.default_matmul_precision(precision):
        return jax.tree.leaves(jax.jit(compute_with_gradients)(*arguments))


evaluate_reference = functools.cache(functools.partial(evaluate_case, implementation="reference"))


def assert_matches_reference(name, actual_arrays, precision):
    for actual, expected in zip(actual_arrays, evaluate_reference(name), strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        tolerance = TOLERANCES[precision] * np.abs(expected).max()
        np.testing.assert_allclose(actual, expected, atol=tolerance, equal_nan=False)


@pytest.mark.parametrize("precision", ["highest", pytest.param("bfloat16", marks=pytest.mark.slow)])
@pytest.mark.parametrize("implementation", ["cpu", "gpu"])
@pytest.mark.parametrize("name", CASES)
def test_implementation_matches_reference(name, implementation, precision):
    assert_matches_reference(name, evaluate_case(name, implementation, precision), precision)


@pytest.mark.parametrize("name", ATTENTION_CASES)
def test_segment_channels_match_reference(name, monkeypatch):
    """The arguments that cuDNN would get, given to XLA's implementation of the same call."""
    calls, attend = [], jax.nn.dot_product_attention

    def attend_with_xla(*arrays, implementation, **options):
        calls.append(implementation)
        return attend(*arrays, implementation="xla", **options)

    monkeypatch.setattr(jax.nn, "dot_product_attention", attend_with_xla)
    monkeypatch.setattr(gpu_attention, "_can_use_cudnn", lambda *_: True)
    assert_matches_reference(name, evaluate_case(name, "gpu"), "highest")
    assert calls == ["cudnn"]


def test_overflow_under_vmap_matches_separate_calls():
    _, arrays = CASES["cross_entropy"]
    weights = np.stack([draw_weights(0.05), draw_weights(0.9)])

    def compute_gradient(weights, implementation):
        options = {"capacity": 24, "implementation": implementation}
        with jax.default_matmul_precision("highest"):
            return jax.grad(kernels.compute_cross_entropy, 1)(*arrays, TARGETS, weights, **options)

    actual, expected = (
        jax.jit(jax.vmap(functools.partial(compute_gradient, implementation=name)))(weights)
        for name in ("gpu", "reference")
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_softmax_bias_is_not_rounded_to_bfloat16():
    bias = np.float32(-12 + 0.03 * rng.random(V))  # bfloat16 has a spacing of 0.06 there.
    arrays = np.zeros((N, D), np.float32), np.zeros((V, D), np.float32), bias
    with jax.default_matmul_precision("bfloat16"):
        actual = jax.grad(kernels.compute_cross_entropy, 2)(
            *arrays, np.zeros(N, int), np.full(N, 1 / N, np.float32), implementation="gpu"
        )
    np.testing.assert_allclose(actual[1:], jax.nn.softmax(bias)[1:], rtol=1e-5)


def test_selection_applies_to_cached_functions_and_is_restored():
    @jax.jit
    def is_gpu_selected():
        return kernels.resolve_implementation() == "gpu"

    default = is_gpu_selected()
    for choice, expected in ((("cpu",), False), (("gpu",), True), (("auto", "tpu"), True)):
        with contextlib.suppress(KeyError), kernels.select_implementation(*choice):
            actual = is_gpu_selected()
            raise KeyError
        assert (actual, is_gpu_selected()) == (expected, default)


@pytest.mark.gpu
@pytest.mark.parametrize(("query_count", "head_size"), [(77, 32), (300, 64)])
@pytest.mark.parametrize("kind", ["causal", "packed", "packed_causal", "cross"])
def test_cudnn_attention_matches_reference(kind, query_count, head_size, monkeypatch):
    key_count = query_count + 40 * (kind == "cross")
    query_segments, key_segments = (
        np.sort(rng.integers(9, size=(3, count))) for count in (query_count, key_count)
    )
    key_segments[key_segments == 4] = 5
    mask = AttentionMask(query_segments, key_segments if kind == "cross" else query_segments)
    mask = AttentionMask() if kind == "causal" else mask
    attend, _ = build_attention_case(mask, causal="causal" in kind)
    shapes = (query_count, head_size), (head_size, key_count), (key_count, head_size)
    name = f"{kind}_{query_count}"
    monkeypatch.setitem(CASES, name, (attend, draw_normal(*[(3, 2, *shape) for shape in shapes])))
    monkeypatch.setattr(gpu_attention, "_compute_blockwise_attention", None)
    assert_matches_reference(name, evaluate_case(name, "gpu", "bfloat16"), "bfloat16")
