import numpy as np
import pytest
import scipy.stats

from seqjax.data.permutation import derive_permutation_key, permute_indices


@pytest.mark.parametrize("size", [1, 2, 3, 64, 65, 127, 1000])
def test_permute_indices_is_a_bijection(size):
    assert sorted(permute_indices(derive_permutation_key(0, 0), np.arange(size), size)) == list(
        range(size)
    )


def test_permute_indices_does_not_overflow_at_the_maximum_size():
    size = 2**31 - 1
    indices = permute_indices(derive_permutation_key(0, 0), size - 1 - np.arange(10_000), size)
    assert len(np.unique(indices)) == 10_000 and indices.min() >= 0 and indices.max() < size


@pytest.mark.parametrize("size", [2**16, 2**16 + 1, 100_000, 2**17 - 1])
def test_permute_indices_is_uncorrelated_with_its_input_and_other_keys(size):
    indices = np.arange(size)
    permuted = permute_indices(derive_permutation_key(0, 0), indices, size)
    for other in (
        indices,
        np.roll(permuted, 1),
        permute_indices(derive_permutation_key(0, 1), indices, size),
    ):
        counts = np.histogram2d(permuted, other, bins=16)[0]
        assert scipy.stats.chi2_contingency(counts).pvalue > 1e-4
