import zipfile

import numpy as np
import pytest

from seqjax import InputError
from seqjax.formats import vector_text, word_vectors
from seqjax.formats.word_vectors import read_vectors
from seqjax.vectors.space import WordVectors

WORDS = ["the", "no\xa0break", "三国", "12", '"', "a\u2028b", "\x85", "nan"]
TABLE = np.random.default_rng(0).normal(size=(8, 5)).astype(np.float32)
TABLE[1] = [0, -0.0, 1e-45, 3.4e38, 1]
VECTORS = WordVectors(WORDS, TABLE)
OUTPUT_FORMATS = [
    ("v.vec", None),
    ("v.bin", None),
    ("v.txt", "glove"),
    ("v.txt.gz", None),
    ("v.bin.xz", None),
]


def assert_same(vectors, peer):
    assert vectors.words == peer.index_to_key
    np.testing.assert_array_equal(vectors.vectors, peer.vectors)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(word_vectors, "_BLOCK", 12)
    monkeypatch.setattr(vector_text, "_BLOCK", 100)


@pytest.mark.parametrize(("name", "format"), OUTPUT_FORMATS)
def test_what_is_written_comes_back_exactly(tmp_path, small_blocks, name, format):
    VECTORS.save(path := tmp_path / name, format)
    assert list(tmp_path.iterdir()) == [path]
    read = read_vectors(path)
    assert read.words == WORDS and read.vectors.tobytes() == TABLE.tobytes()


@pytest.mark.parametrize(("name", "format"), OUTPUT_FORMATS)
def test_gensim_reads_saved_vectors(gensim, tmp_path, small_blocks, name, format):
    VECTORS.save(path := tmp_path / name, format)
    options = {"binary": ".bin" in name, "no_header": format == "glove"}
    assert_same(VECTORS, gensim.models.KeyedVectors.load_word2vec_format(str(path), **options))


@pytest.mark.parametrize("binary", [False, True])
def test_gensims_files_are_read_whatever_their_name(gensim, tmp_path, binary):
    peer = gensim.models.KeyedVectors(5)
    peer.add_vectors(WORDS, TABLE)
    peer.save_word2vec_format(str(tmp_path / "file"), binary=binary)
    assert_same(read_vectors(tmp_path / "file"), peer)


def test_text_as_people_save_it(tmp_path):
    (path := tmp_path / "v").write_bytes(b"\xef\xbb\xbf2 2\r\na\t1\t+2.5 \r\n\r\nb\xc3  3 4E0")
    vectors = read_vectors(path)
    assert vectors.words == ["a", "b\\xc3"] and vectors.vectors.tolist() == [[1, 2.5], [3, 4]]


@pytest.mark.parametrize("token", [" ", "a\nb", "\t", ""])
def test_a_token_that_cannot_be_written_is_refused(tmp_path, token):
    with pytest.raises(InputError, match="cannot write the token"):
        WordVectors(["a", token], TABLE[:2]).save(tmp_path / "v.bin")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "message"), [("v.npy", r"\.vec"), ("no/v.vec", "cannot write")])
def test_a_bad_destination_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        VECTORS.save(tmp_path / name)


@pytest.mark.parametrize("name", ["v.vec", "v.bin", "v.bin.gz"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    VECTORS.save(path := tmp_path / name)
    whole = path.read_bytes()
    for size in range(whole.rindex(b" ") if name == "v.vec" else len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError):
            read_vectors(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"99999999999999 300\na 1\n", "header promises"),
        (b"1 99999999999999\na \0\0\0\0", "header promises"),
        (b"1 2\na 1 2\nb 3 4\n", "there are 2"),
        (b"2 2\na 0.1 abc\nb 0.3 0.4\n", "line 2 .*abc"),
        (b"a 1 2\n\nb 3\n", "line 3 has 1"),
        (b"a 1 2\nb 3 nan\n", "'b' is not finite"),
        (b"1 1\na \0\0\0\0b \0\0\0\0", "goes on"),
        (b"Some plain text.\n", "line 1 is not"),
        ("a 1 2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_malformed_file_is_refused(tmp_path, content, message):
    (path := tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(path)


def test_an_archive_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "v.zip", "w") as archive:
        archive.writestr("one.txt", "a 1 2\n")
    assert read_vectors(path).words == ["a"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("two.txt", "b 1 2\n")
    with pytest.raises(InputError, match="name one file"):
        read_vectors(path)


@pytest.mark.parametrize(
    "name",
    [
        "word2vec_de_100d.bin",
        "word2vec_de_100d.txt",
        "euclidean_vectors.bin",
        "word2vec_lee_10d.txt",
        "word2vec_en_300d.txt",
        "test_glove.txt",
        "lee_fasttext.vec",
        "crime-and-punishment.vec",
    ],
)
def test_real_files(gensim, real_data, name):
    path = str(real_data / "vector_files" / name)
    options = {"binary": ".bin" in name, "no_header": "glove" in name}
    assert_same(
        read_vectors(path), gensim.models.KeyedVectors.load_word2vec_format(path, **options)
    )
