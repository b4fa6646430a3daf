import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

from seqjax import InputError
from seqjax.formats.word_vectors import read_vectors

# The output of `write_model` with gensim 4.4.0 and no options.
STORED_MODEL = Path(__file__).parent.parent / "fixtures/gensim/fasttext.bin"


def write_model(gensim, path, **options):
    model = gensim.models.FastText(vector_size=3, min_count=1, bucket=11, **options)
    model.build_vocab([["one", "два", "三"]])
    gensim.models.fasttext.save_facebook_model(model, str(path))
    return model.wv


@pytest.fixture
def path(tmp_path):
    return shutil.copyfile(STORED_MODEL, tmp_path / "model.bin")


def assert_agree(vectors, peer, unseen):
    assert vectors.words == peer.index_to_key
    words = [word for word in vectors.words + unseen if word != "</s>"]
    np.testing.assert_allclose([vectors[word] for word in words], peer[words], atol=1e-5)


@pytest.mark.parametrize(("max_n", "unseen"), [(6, ["ones", "двадцать"]), (0, [])])
def test_gensims_models_are_read(gensim, path, max_n, unseen):
    peer = write_model(gensim, path, max_n=max_n)
    assert_agree(read_vectors(path), peer, unseen)


def test_a_model_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated" if size >= 4 else None):
            read_vectors(path)


@pytest.mark.parametrize(
    ("offset", "values", "message"),
    [
        (4, [13], "version 13"),
        (8, [2**31 - 1], "columns"),
        (36, [3], "supervised"),
        (40, [2**31 - 1], "buckets"),
        (48, [2**31 - 1], "damaged"),
        (64, [2**31 - 1] * 2, "truncated"),
        (84, [5, 0], "quantised"),
    ],
)
def test_other_kinds_and_absurd_sizes_are_refused(path, offset, values, message):
    content = bytearray(path.read_bytes())
    struct.pack_into(f"<{len(values)}i", content, offset, *values)
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(path)


@pytest.mark.parametrize("name", ["lee_fasttext", "lee_fasttext_new", "crime-and-punishment"])
def test_real_models(gensim, real_data, name):
    path = real_data / "vector_files" / f"{name}.bin"
    vectors = read_vectors(path)
    peer = gensim.models.fasttext.load_facebook_vectors(str(path))
    assert_agree(vectors, peer, ["unseenword", "наказаниями"])
    if path.with_suffix(".vec").exists():
        printed = read_vectors(path.with_suffix(".vec"))
        np.testing.assert_allclose(vectors.vectors, printed.vectors, atol=1e-4)
