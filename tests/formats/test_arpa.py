import gzip
import lzma
import math
from pathlib import Path

import numpy as np
import pytest

from seqjax.errors import InputError
from seqjax.formats import arpa_text
from seqjax.formats.arpa import read_arpa, write_arpa
from seqjax.models.ngram import SMOOTHINGS, estimate

WORDS = ["<eos>", "<unk>", "é", "词", "no\u00a0break", "\\end\\", "-1.5", "a" * 300, "never"]
TRAIN, TEST = np.random.default_rng(0).integers(len(WORDS) - 1, size=(2, 500))
TEST[7], TEST[-1] = len(WORDS) - 1, 0

SMALL = """\\data\\
ngram 1=4
ngram 2=2
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-1\t</s>
-0.5\ta\t0.25
-0.75\tb

\\2-grams:
-0.25\t<s> a\t-2
-0.125\tb </s>\t-7

\\3-grams:
-0.0625\ta b a

\\end\\
"""


def read_text(folder, text):
    (folder / "model.arpa").write_bytes(text.encode())
    return read_arpa(folder / "model.arpa")


def written(folder, smoothing, order):
    model = estimate(TRAIN, len(WORDS), order, smoothing, valid_ids=TEST)
    write_arpa(model, WORDS, folder / "model.arpa")
    return model, str(folder / "model.arpa")


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_written_model_reads_back(smoothing, order, tmp_path, monkeypatch):
    monkeypatch.setattr(arpa_text, "_LINES", 50)
    model, path = written(tmp_path, smoothing, order)
    again, words = read_arpa(path)
    assert words == WORDS
    assert again.normalised == (model.normalised or order == 1)
    np.testing.assert_allclose(again.score(TEST), model.score(TEST), atol=1e-5)
    assert len(list(tmp_path.iterdir())) == 1


def test_orders_without_ngrams_read_back(tmp_path):
    model = estimate(np.array([2, 0]), len(WORDS), 5)
    write_arpa(model, WORDS, tmp_path / "model.arpa")
    again, _ = read_arpa(tmp_path / "model.arpa")
    np.testing.assert_allclose(again.score(TEST), model.score(TEST), atol=1e-5)


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_kenlm_loads_our_file_and_agrees(kenlm, smoothing, tmp_path):
    model, path = written(tmp_path, smoothing, 4)
    peer, lines = kenlm.Model(path), " ".join(WORDS[id] for id in TEST).split("<eos>")[:-1]
    expected = [score for line in lines for score, _, _ in peer.full_scores(line)]
    np.testing.assert_allclose(model.score(TEST) / math.log(10), expected, atol=1e-5)


@pytest.mark.parametrize("word", ["two words", "\t", "", "<s>", "</s>", "line\n"])
def test_a_token_that_the_format_cannot_hold_is_refused(word, tmp_path):
    with pytest.raises(InputError, match="cannot hold the token"):
        write_arpa(estimate(np.array([2]), 3, 2), [*WORDS[:2], word], tmp_path / "model.arpa")
    assert not list(tmp_path.iterdir())


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "folder").mkdir()
    for path in tmp_path / "folder", tmp_path / "absent" / "model.arpa":
        with pytest.raises(InputError, match="cannot write"):
            write_arpa(estimate(np.array([1]), 2, 2), WORDS[:2], path)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        SMALL.replace("\t", "  ").replace("=", " = ").replace("\n", " \n"),
        "Made by another program.\n\n" + SMALL.replace("\n\n", "\n").strip(),
        SMALL.replace("2=2", "2=4").replace("-0.25\t", "-1\t<s> <s>\n-1\t</s> a\n-0.25\t"),
    ],
)
def test_a_pruned_file_is_scored_by_the_back_off_rule(text, tmp_path):
    model, words = read_text(tmp_path, text)
    assert words == ["<eos>", "<unk>", "a", "b"]
    scores = model.score(np.array([2, 3, 2, 1, 0, 3, 0, 2])) / math.log(10)
    expected = [-0.25, -2 + 0.25 - 0.75, -0.0625, 0.25 - 100, -1, -0.5 - 0.75, -0.125, -0.25]
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert not model.normalised
    assert "no <unk>" in model.notes[0]


def test_the_unknown_word_may_be_in_capitals(tmp_path):
    text = SMALL.replace("\ta", "\t<unk>").replace(" a", " <unk>")
    expected, _ = read_text(tmp_path, text)
    model, words = read_text(tmp_path, text.replace("<unk>", "<UNK>"))
    assert words == ["<eos>", "<unk>", "b"]
    np.testing.assert_equal(model.to_arrays(), expected.to_arrays())
    both = text.replace("\tb", "\t<UNK>").replace(" b", " <UNK>")
    assert read_text(tmp_path, both)[1] == ["<eos>", "<unk>", "<UNK>"]


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("xz", lzma)])
def test_the_name_of_a_file_sets_its_compression(suffix, codec, tmp_path):
    model, plain = written(tmp_path, "kneser_ney", 3)
    path = tmp_path / f"model.arpa.{suffix}"
    write_arpa(model, WORDS, path)
    assert codec.decompress(path.read_bytes()) == Path(plain).read_bytes()
    np.testing.assert_allclose(read_arpa(path)[0].score(TEST), model.score(TEST), atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SMALL, "", "line 1: this is not an ARPA file"),
        ("ngram 2=2", "ngram 2=two", "line 3: expected ngram 2=COUNT"),
        ("ngram 2=2", "ngram 3=2", "line 3: expected ngram 2=COUNT"),
        ("ngram 2=2", "ngram 2=3", "line 16: the header promises 3 2-grams, but there are 2"),
        ("\\2-grams:", "\\3-grams:", r"line 12: expected \\2-grams:"),
        ("-0.75", "-0,75", "line 10: expected a log probability"),
        ("-0.75", "0.75", "line 10: a log probability must be"),
        ("-0.75", "nan", "line 10: a log probability must be"),
        ("\t0.25", "\tinf", "line 9: a log back-off must be"),
        ("a b a", "a b", "line 17: expected a log probability, a 3-gram"),
        ("a b a", "a b a b", "line 17: expected a log probability, a 3-gram"),
        ("a b a", "a b a -1 -1", "line 17: expected a log probability, a 3-gram"),
        ("a b a", "a c a", "line 17: 'c' is not among the 1-grams"),
        ("b </s>", "<s> a", "line 14: this 2-gram is listed twice"),
        ("-1\t</s>", "-1\tc", "line 12: the 1-grams lack </s>"),
        ("-1\t</s>", "-1\t<eos>", "line 8: <eos> cannot be a word"),
        ("\\end\\\n", "", "line 18: expected .end., but the file ends"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, SMALL.replace(old, new))


def test_two_unicode_forms_of_a_word_are_refused_as_such(tmp_path):
    text = SMALL.replace("1=4", "1=6").replace("-0.75", "-1\t\u00e9\n-1\te\u0301\n-0.75")
    with pytest.raises(InputError, match=r"line 11: this 1-gram is listed twice .* NFC"):
        read_text(tmp_path, text)


@pytest.mark.parametrize("name", ["test.arpa", "test_nounk.arpa"])
def test_kenlms_own_test_scores(name, real_data):
    model, words = read_arpa(real_data / "arpa" / name)
    ids = {word: id for id, word in enumerate(words)} | {"<s>": 0, "</s>": 0}
    for row in (real_data / "arpa" / "test.expected.tsv").read_text().splitlines()[1:]:
        context, word, expected, _ = row.split("\t")
        *before, last = (ids.get(token, 1) for token in [*context.split(), word])
        score = model.log_probs(np.array([before], int))[0, last] / math.log(10)
        # The line that test_nounk.arpa lacks is "-1.995635 <unk> -20".
        shift = (last == 1) * (-100 + 1.995635) + (before[-1:] == [1]) * 20
        shift *= name == "test_nounk.arpa"
        assert score == pytest.approx(float(expected) + shift, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "text"),
    [("toy0", "a a b a <eos> b a a b <eos>"), ("toy1", "a a b b b b b b b <eos> c <eos>")],
)
def test_tiny_corpora_give_what_lmplz_gives(name, text, real_data):
    theirs, words = read_arpa(real_data / "arpa" / f"{name}.arpa")
    ours = estimate(np.array([words.index(word) for word in text.split()]), len(words), 3)
    contexts = np.indices((len(words), len(words))).reshape(2, -1).T
    np.testing.assert_allclose(ours.log_probs(contexts), theirs.log_probs(contexts), atol=1e-5)
    assert theirs.normalised
