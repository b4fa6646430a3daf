import collections

import numpy as np
import pytest

from seqjax.data import cooccurrence
from seqjax.data.vocabulary import EOS_ID, UNK_ID
from seqjax.data.windows import MIN_STEPS, WindowBatcher, keep_chances

rng = np.random.default_rng(0)


def centres(batcher, window, epoch=0, seed=0):
    steps = epoch * batcher.steps_per_epoch + np.arange(batcher.steps_per_epoch)
    return batcher(steps, seed).ids[..., window:-window].swapaxes(0, 1).ravel()


@pytest.mark.parametrize("size", [2, 63, 64, 1000, 30_000])
def test_without_subsampling_each_token_of_a_single_line_is_a_centre_once(size):
    ids = np.arange(2, size + 2, dtype=np.int32)
    batcher = WindowBatcher(ids, keep_chances(np.ones(size + 2), 0), 4, 22, 3)
    found = centres(batcher, 3)
    assert found[found != EOS_ID].tolist() == ids.tolist()
    tiles = batcher(np.arange(batcher.steps_per_epoch), 0)
    assert tiles.tokens.sum() == size
    for tile in tiles.ids.reshape(-1, tiles.ids.shape[-1]):
        if tile[3] != EOS_ID:
            expected = tile[3] - 3 + np.arange(len(tile))
            assert (
                tile.tolist()
                == np.where((expected < 2) | (expected > ids[-1]), 0, expected).tolist()
            )


def test_subsampling_keeps_each_word_with_its_chance_and_differs_by_epoch_and_seed():
    ids = rng.choice(6, 200_000, p=[0.05, 0.1, 0.6, 0.2, 0.049, 0.001]).astype(np.int32)
    counts = np.bincount(ids)
    share = counts[2:] / counts[2:].sum()
    expected = np.minimum(np.sqrt(0.01 / share) + 0.01 / share, 1)
    batcher = WindowBatcher(ids, keep_chances(counts, 0.01), 8, 22, 5)
    kept = np.bincount(centres(batcher, 5))
    assert kept[UNK_ID] == 0 and kept[5] == counts[5]
    np.testing.assert_allclose(kept[2:] / counts[2:], expected, rtol=0.04)
    assert (centres(batcher, 5) != centres(batcher, 5, epoch=1)).any()
    assert (centres(batcher, 5) != centres(batcher, 5, seed=1)).any()
    assert abs(batcher(np.arange(batcher.steps_per_epoch), 0).tokens.sum() - len(ids)) < 1


def test_neighbours_are_subsampled_independently():
    ids = np.tile(np.arange(2, 12, dtype=np.int32), 5000)
    kept = centres(WindowBatcher(ids, np.full(12, 0.2), 8, 22, 5), 5)
    assert np.mean(np.diff(kept[kept != EOS_ID]) % 10 == 1) == pytest.approx(
        0.2 / (1 - 0.8**10), abs=0.02
    )


@pytest.mark.parametrize("token_count", [5000, 60_000])
def test_large_batch_keeps_the_step_count_of_a_short_text(token_count):
    ids = np.arange(2, token_count + 2, dtype=np.int32)
    batcher = WindowBatcher(ids, keep_chances(np.ones(token_count + 2), 0), 2048, 22, 3)
    assert batcher.steps_per_epoch == MIN_STEPS
    actual = centres(batcher, 3)
    np.testing.assert_array_equal(actual[actual != EOS_ID], ids)


def test_a_batch_depends_on_its_step_alone():
    ids = rng.integers(30, size=20_000).astype(np.int32)
    batcher = WindowBatcher(ids, keep_chances(np.bincount(ids), 1e-2), 4, 10, 2)
    steps = batcher.steps_per_epoch - 3 + np.arange(7)
    for together, step in zip(zip(*batcher(steps, 1), strict=True), steps, strict=True):
        for a, b in zip(together, batcher(step[None], 1), strict=True):
            np.testing.assert_array_equal(a, b[0])


@pytest.mark.parametrize("events", [60, 2**22])
def test_cooccurrences_follow_the_definition_however_little_memory_they_get(
    events, tmp_path, monkeypatch
):
    monkeypatch.setattr(cooccurrence, "EVENTS", events)
    ids = np.minimum(rng.geometric(0.15, 2000) - 1, 24).astype(np.int32)
    known, expected = ids[ids != UNK_ID].tolist(), collections.Counter()
    for at, word in enumerate(known):
        for distance, other in enumerate(known[at + 1 : at + 4], 1):
            if EOS_ID in (word, other):
                break
            expected[word, other] += 1 / distance
            expected[other, word] += 1 / distance
    found = {}
    for first, band in cooccurrence.count_pairs(ids, np.bincount(ids), 3, tmp_path):
        found |= {(first + row, column): x for (row, column), x in band.todok().items()}
        tiles = cooccurrence._tiles(first, band, 4)
        counts = tiles[:, 1].view(np.float32)
        for tile, column in zip(*counts.nonzero(), strict=True):
            pair = tuple(tiles[tile, 0, [0, column]])
            assert counts[tile, column] == pytest.approx(expected[pair])
        assert np.count_nonzero(counts) == band.nnz
    assert found == pytest.approx({(a, b): x for (a, b), x in expected.items() if a >= b})
