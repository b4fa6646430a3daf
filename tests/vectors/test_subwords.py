import numpy as np
import pytest

from seqjax.vectors.subwords import Subwords, ngram_buckets

WORDS = ["where", "a", "", "naïve", "преступление", "三国", "a😀b", "<x>", "no\xa0break"]


@pytest.fixture
def ft_ngram_hashes(gensim):
    return gensim.models.fasttext.ft_ngram_hashes


@pytest.mark.parametrize(("min_n", "max_n"), [(3, 6), (1, 2), (5, 5), (2, 40)])
def test_buckets_are_gensims(ft_ngram_hashes, min_n, max_n):
    offsets, ids = ngram_buckets(WORDS, min_n, max_n, 2_000_000)
    assert ids.dtype == np.int32
    found = [part.tolist() for part in np.split(ids, offsets[1:-1])]
    assert found == [ft_ngram_hashes(word, min_n, max_n, 2_000_000) for word in WORDS]


@pytest.mark.parametrize("case", [([], 3, 6, 9), (["a"], 5, 6, 9), (["a"], 0, 0, 9)])
def test_there_may_be_no_ngrams(case):
    offsets, ids = ngram_buckets(*case)
    assert offsets.tolist() == [0] * (len(case[0]) + 1) and not len(ids)


def test_a_vector_is_the_mean_of_its_rows(ft_ngram_hashes):
    table = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)
    rows, subwords = table[ft_ngram_hashes("where", 3, 6, 7)], Subwords(3, 6, 7, table)
    np.testing.assert_allclose(subwords.vectors(["where", ""]), [rows.mean(0), [0] * 3], atol=1e-6)
    own = np.ones((1, 3), np.float32)
    expected = np.vstack([rows, own]).mean(0)
    np.testing.assert_allclose(subwords.vectors(["where"], own)[0], expected, atol=1e-6)
