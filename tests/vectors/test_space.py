import json
import subprocess
import sys

import numpy as np
import pytest

from seqjax import InputError
from seqjax.cli.main import main
from seqjax.vectors.space import WordVectors
from seqjax.vectors.subwords import Subwords

WORDS = ["king", "queen", "man", "woman", "Paris", "café", "nai\u0308ve", *"abcdefgh"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 6)).astype(np.float32)
VECTORS = WordVectors(WORDS, TABLE)


def test_queries_are_gensims(gensim):
    peer = gensim.models.KeyedVectors(6)
    peer.add_vectors(WORDS, TABLE)
    for ours, theirs in [
        (VECTORS.similar("king"), peer.most_similar("king")),
        (VECTORS.analogy("a", "b", "c", 99), peer.most_similar(["b", "c"], ["a"], topn=99)),
    ]:
        assert list(dict(ours)) == list(dict(theirs))
        assert dict(ours) == pytest.approx(dict(theirs), abs=1e-6)


def test_either_normal_form_finds_a_word():
    assert "cafe\u0301" in VECTORS and "naïve" in VECTORS and "cafe" not in VECTORS
    assert "nai\u0308ve" not in dict(VECTORS.similar("naïve", 99))


@pytest.mark.parametrize(
    ("word", "hint"), [("PARIS", "'Paris'"), ("quen", "'queen'"), ("zz", "15")]
)
def test_an_unknown_word_gets_a_hint(word, hint):
    with pytest.raises(InputError, match=f"'{word}' is not among.*{hint}"):
        VECTORS.similar(word)


def test_subwords_answer_for_unknown_words():
    vectors = WordVectors(WORDS, TABLE, Subwords(4, 5, len(TABLE), TABLE))
    assert "kings" not in vectors and len(vectors.similar("kings")) == 10
    with pytest.raises(InputError):
        vectors["z"]


def test_a_zero_vector_has_zero_cosines():
    vectors = WordVectors("abc", np.array([[0, 0], [1, 0], [2, 0]]))
    assert vectors.similar("a") == [("b", 0), ("c", 0)]
    assert vectors.similar("b") == [("c", 1), ("a", 0)]


def test_the_command(capsys, tmp_path):
    VECTORS.save(tmp_path / "file.bin")

    def output(*arguments):
        main(["vectors", str(tmp_path / "file.bin"), *arguments])
        return capsys.readouterr().out

    assert len(output("similar", "king").splitlines()) == 10
    word, cosine = VECTORS.analogy("a", "b", "c")[0]
    assert output("analogy", "a", "b", "c", "--count=1") == f"{word}\t{cosine:.4f}\n"
    (pairs := tmp_path / "pairs").write_text("king queen 8\nking man 5\nking a 1\n")
    scores = json.loads(output("evaluate", str(pairs), "--limit=4"))[str(pairs)]
    assert (scores["limit"], scores["coverage"]) == (4, 2 / 3)
    with pytest.raises(SystemExit):
        output("similar", "king", "--count=0")
    assert "count must be" in capsys.readouterr().err


def test_nothing_imports_jax():
    code = (
        "import sys, seqjax.cli.vectors, seqjax.formats.word_vectors; print('jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
