import numpy as np
import pytest

from seqjax import schema
from seqjax.data import packing
from seqjax.data.packing import Batcher, Rows, capacities_for
from seqjax.data.ragged import Ragged


def sides(seed, count):
    """Each token holds the number of its example, from 1."""
    rng = np.random.default_rng(seed)
    lengths = np.ceil(rng.lognormal(2, 0.5, count) * rng.lognormal(0, 0.1, (2, count))).astype(int)
    return [Ragged.of(np.repeat(1 + np.arange(count), side), side) for side in lengths]


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 7), (2, 100), (3, 900)])
def test_an_epoch_has_each_example_once_whole_and_beside_its_other_side(seed, count):
    given = sides(seed, count)
    batcher = Batcher(Rows(given, capacities_for(given)), schema.Train(batch_size=16))
    for epoch in range(2):
        batch = batcher(epoch * batcher.steps_per_epoch + np.arange(batcher.steps_per_epoch), seed)
        for side, laid in zip(given, batch, strict=True):
            assert np.bincount(laid.ids[laid.real])[1:].tolist() == side.lengths.tolist()
            whole = (laid.positions + laid.remaining + 1)[laid.real]
            assert (whole == side.lengths[laid.ids[laid.real] - 1]).all()
            assert not np.array(laid)[:, ~laid.real].any()
        source, target = (type(x)(*(y.reshape(-1, y.shape[-1]) for y in x)) for x in batch)
        assert (np.take_along_axis(source.ids, target.starts_in(source), 1) == target.ids)[
            target.real
        ].all()


def test_little_is_padding_and_the_budget_holds():
    given = sides(0, 3000)
    rows = Rows(given, capacities_for(given))
    assert rows.padding < 0.1
    assert Batcher(rows, schema.Train(batch_size=100)).steps_per_epoch in (29, 30, 31)
    source, _ = Batcher(rows, schema.Train(batch_tokens=500))(np.arange(1), 0)
    assert 400 < source.ids.size <= 500


def test_batches_are_a_function_of_seed_and_step():
    given = sides(0, 300)
    one, other = (Batcher(Rows(given, capacities_for(given)), schema.Train()) for _ in range(2))
    straight = one(np.arange(25), 1)[0].ids
    assert (other(np.arange(17, 25), 1)[0].ids == straight[17:]).all()
    assert (other(np.arange(25), 2)[0].ids != straight).any()
    assert (straight[0] != straight[one.steps_per_epoch]).any()


def test_a_long_packing_comes_from_the_cache_unchanged(monkeypatch):
    side = Ragged.of(np.arange(5050), np.random.default_rng(0).permutation(100) + 1)
    expected = packing.Rows([side], [128]).members
    monkeypatch.setattr(packing, "_LONG_WORK", 0)
    packing.Rows([side], [128])
    assert len(packing.Rows([side], [256]).members) < len(expected)
    monkeypatch.delattr(packing, "assign")
    found = packing.Rows([side], [128]).members
    assert list(map(list, found)) == list(map(list, expected))
