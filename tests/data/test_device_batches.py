import jax
import numpy as np
import pytest

from seqjax import schema
from seqjax.data import device_batches, pcg64
from seqjax.data.cooccurrence import MIN_TILES, CellBatcher
from seqjax.data.corpus import load_corpus
from seqjax.data.device_batches import DeviceCellBatcher, DeviceWindowBatcher
from seqjax.data.windows import WindowBatcher, keep_chances

STEP_CAPACITY = 64


def build_window_batcher(token_count, batch_size=4, seq_len=10, window=3, threshold=1e-2):
    ids = np.random.default_rng(token_count).integers(30, size=token_count, dtype=np.int32)
    chances = keep_chances(np.bincount(ids, minlength=30), threshold)
    return WindowBatcher(ids, chances, batch_size, seq_len, window)


def assert_batches_equal(host_batcher, device_batcher, steps, seed):
    actual = device_batcher(steps, seed, STEP_CAPACITY)
    for array, expected in zip(actual, host_batcher(steps, seed), strict=True):
        assert isinstance(array, jax.Array) and len(array) == STEP_CAPACITY
        np.testing.assert_array_equal(np.asarray(array)[: len(steps)], expected, strict=True)


def assert_epochs_equal(host_batcher, device_batcher):
    for start_step in range(0, 2 * host_batcher.steps_per_epoch, 50):
        for seed in (0, 7):
            assert_batches_equal(host_batcher, device_batcher, start_step + np.arange(50), seed)


@pytest.mark.parametrize(
    ("token_count", "batch_size", "window", "threshold"),
    [
        (3, 4, 3, 0),
        (64, 1, 1, 0),
        (1001, 4, 12, 1e-5),
        (20_005, 512, 3, 1e-2),
    ],
)
def test_device_windows_equal_host_windows(token_count, batch_size, window, threshold):
    batcher = build_window_batcher(token_count, batch_size, window=window, threshold=threshold)
    assert_epochs_equal(batcher, DeviceWindowBatcher(batcher, max_bytes=2**30))


@pytest.mark.parametrize("count", [1, 4 * pcg64._MAX_BLOCK_SIZE + 3])
def test_pcg64_draws_equal_numpy_draws(count):
    generator = np.random.default_rng([3, 5])
    blocks = pcg64.split_stream(generator, count)
    actual = np.column_stack(jax.jit(pcg64.draw_uniform_pairs)(blocks)).ravel()[:count]
    np.testing.assert_array_equal(actual, generator.random(count, np.float32), strict=True)


def test_device_cells_equal_host_cells(text_file):
    batcher = CellBatcher(load_corpus(schema.Data(train=str(text_file))), 3, 7, 4)
    assert len(batcher.tiles) % batcher.batch_size
    assert_epochs_equal(batcher, DeviceCellBatcher(batcher))


@pytest.mark.parametrize("batch_size", [7, 2048])
def test_epoch_contains_each_cell_once(batch_size, text_file):
    batcher = CellBatcher(load_corpus(schema.Data(train=str(text_file))), 3, batch_size, 2)
    assert batcher.steps_per_epoch == -(-len(batcher.tiles) // min(batch_size, MIN_TILES))
    cells = batcher(np.arange(batcher.steps_per_epoch), seed=0)
    is_valid = cells.tokens > 0
    assert sorted(cells.ids[is_valid].tolist()) == sorted(batcher.tiles[:, 0].tolist())
    assert not cells.counts[~is_valid].any()
    assert cells.tokens.sum() == pytest.approx(batcher.token_count)


def test_subsamples_are_evicted_beyond_max_bytes():
    batcher = build_window_batcher(3200)
    device_batcher = DeviceWindowBatcher(batcher, max_bytes=2 * batcher.ids.nbytes + 2 * 800)
    for seed in (0, 1, 0, 2):
        assert_batches_equal(batcher, device_batcher, np.arange(3), seed)
    assert list(device_batcher._subsamples) == [0, 2]


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_window_builders_lower_without_loops_at_the_maximum_corpus_size(platform):
    ids = jax.ShapeDtypeStruct((device_batches.MAX_INDEX,), np.int32)
    blocks = pcg64.split_stream(np.random.default_rng(0), ids.size)
    draw = device_batches._draw_subsample.trace(ids, np.zeros(30, np.float32), blocks)
    steps = np.zeros(STEP_CAPACITY, np.int32)
    build = device_batches._build_windows.trace(ids, draw.out_info, steps, 2048, 10**6, 22, 5)
    for traced in (draw, build):
        assert "stablehlo.while" not in traced.lower(lowering_platforms=(platform,)).as_text()
