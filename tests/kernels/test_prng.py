import jax
import numpy as np
from scipy import stats

from seqjax.kernels import derive_step_key
from seqjax.layers.table import uniform


def test_draws_are_uniform_and_unrelated_across_places_steps_seeds_and_splits():
    keys = [derive_step_key(seed, step) for seed in (0, 1) for step in (0, 1, 2)]
    keys += [*jax.random.split(keys[0]), jax.random.fold_in(keys[0], 0)]
    draws = np.stack([jax.random.uniform(key, (2**16,)) for key in keys])
    assert min(stats.kstest(row, "uniform").pvalue for row in draws) > 1e-4
    rows = np.concatenate([draws, *(np.roll(draws, lag, axis=1) for lag in (1, 2, 256))])
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 5 / 2**8


def test_a_large_table_starts_uniform_and_uncorrelated_with_no_scratch():
    draw = jax.jit(lambda key: uniform(0.5)(key, (50_000, 100)))
    first, second = (np.asarray(draw(jax.random.key(seed))) for seed in (0, 1))
    assert abs(first).max() <= 0.5 and abs(first.var() - 1 / 12) < 1e-3
    assert abs(np.corrcoef(np.hstack([first, second]).T) - np.eye(200)).max() < 0.025
    assert draw.lower(jax.random.key(0)).compile().memory_analysis().temp_size_in_bytes < 2**20
