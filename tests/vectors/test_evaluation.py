import numpy as np
import pytest

from seqjax import InputError
from seqjax.vectors import evaluation
from seqjax.vectors.space import WordVectors

PAIRS = "ab0\tab1\t1.5\nAB2\tab3\t7\nab4\tab9\t7\nab5\tmissing\t2.25\nab6\tab7\t0.5\n"
QUESTIONS = ": one\nab0 ab1 ab2 ab3\nab4 ab5 ab6 missing\n: two\nab2 ab3 ab8 ab9\n"


@pytest.fixture(scope="module")
def vectors():
    """Words 2i and 2i + 1 differ by one offset. Each word comes in up to four letter cases."""
    rng = np.random.default_rng(0)
    table = np.repeat(rng.normal(size=(20, 8)), 2, axis=0)
    table[1::2] += rng.normal(size=8)
    words = [f"{stem}{i}" for stem in ("ab", "Ab", "AB", "aB") for i in range(40)]
    table = np.tile(table, (4, 1)) + 0.2 * rng.normal(size=(160, 8))
    order = rng.permutation(160)
    return WordVectors([words[i] for i in order], table[order])


@pytest.fixture(scope="module")
def peer(gensim, vectors):
    peer = gensim.models.KeyedVectors(8)
    peer.add_vectors(vectors.words, vectors.vectors)
    return peer


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "set.txt").write_bytes(text.encode())
        return tmp_path / "set.txt"

    return save


@pytest.mark.parametrize("limit", [50, 160])
def test_analogy_scores_are_gensims(vectors, peer, save, limit, monkeypatch):
    monkeypatch.setattr(evaluation, "_TABLE_ROWS", 16)
    evens = range(0, 44, 2)
    lines = [f"ab{i} AB{i + 1} ab{j} Ab{j + 1}\n" for i in evens for j in evens]
    file = save("".join([": first\n", *lines[:200], ": second part\n", *lines[200:]]))
    accuracy, sections = peer.evaluate_word_analogies(file, restrict_vocab=limit)
    scores = vectors.evaluate(file, limit)
    assert 0.1 < scores["accuracy"] == accuracy < 1
    for section in sections[:-1]:
        answered = len(section["correct"] + section["incorrect"])
        assert scores[f"{section['section']}/answered"] == answered
        assert scores[f"{section['section']}/accuracy"] == len(section["correct"]) / answered
    assert scores["coverage"] == scores["answered"] / len(lines) and scores["limit"] == limit


@pytest.mark.parametrize("limit", [50, 160])
def test_similarity_scores_are_gensims(vectors, peer, save, limit):
    file = save("".join(f"ab{i}\tAB{j}\t{i * j % 7}\n" for i in range(44) for j in range(i)))
    pearson, spearman, unknown = peer.evaluate_word_pairs(file, restrict_vocab=limit)
    scores = vectors.evaluate(file, limit)
    found = [scores[key] for key in ("pearson", "spearman", "coverage")]
    assert found == pytest.approx([pearson[0], spearman[0], 1 - unknown / 100], abs=1e-6)


@pytest.mark.parametrize(("clean", "gap"), [(PAIRS, "\t"), (QUESTIONS, " ")], ids=["pairs", "abcd"])
def test_files_as_people_save_them(vectors, save, clean, gap):
    expected = vectors.evaluate(save(clean))
    header = "Word 1\tWord 2\tHuman (mean)\n" if gap == "\t" else "first second third fourth\n"
    for text in [
        *(clean.replace(gap, mark) for mark in ("\t", ",", ";", "  ", ", ")),
        clean.replace(gap, ";").replace(".", ",").replace("\n", ";;\n;;;\n"),
        "".join('"' + line.replace(gap, '","') + '"\n' for line in clean.splitlines()),
        "\ufeff" + clean.replace("\n", "\r\n\r\n").strip(),
        "My own test set\n\n# a comment\n" + header + clean,
    ]:
        assert vectors.evaluate(save(text)) == expected, text


def test_a_title_of_four_words_above_a_header_is_no_question(vectors, save):
    plain = "ab1 ab2 ab3 ab4\nab3 ab4 ab5 ab6\n"
    titled = vectors.evaluate(save("My own test set\na b c d\n" + plain))
    assert titled == vectors.evaluate(save(plain))


def test_further_columns_are_passed_over(vectors, save, caplog):
    rows = [line.split("\t") for line in PAIRS.splitlines()]
    text = "".join(f"{i},{a},{b},N,{score},{i * i}\n" for i, (a, b, score) in enumerate(rows))
    assert vectors.evaluate(save(text)) == vectors.evaluate(save(PAIRS))
    assert "column 5" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIRS + "\nab1\tab2\tn/a\n", "line 7: expected two words"),
        (PAIRS + "ab1\tab2\n", "line 6"),
        ("first\tsecond\tscore\nab1\tab2\tn/a\n" + PAIRS, "line 2"),
        (QUESTIONS + "ab1 ab2 ab3\n", "line 6: expected four words"),
        ("only\nsome words\n", "line 1"),
        ("# nothing\n", "no analogies"),
        (": empty\n", "no questions"),
    ],
)
def test_a_bad_file_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        evaluation.read_evaluation(save(text))


@pytest.mark.filterwarnings("error")
def test_undefined_scores_are_none(vectors, save):
    assert vectors.evaluate(save(QUESTIONS), 1)["accuracy"] is None
    assert vectors.evaluate(save(PAIRS), 1)["spearman"] is None
    zeros = WordVectors(vectors.words, 0 * vectors.vectors)
    assert zeros.evaluate(save(PAIRS))["pearson"] is None


def test_published_sets_are_read_whole(real_data, vectors):
    sizes = {"questions-words.txt": 19544, "wordsim353.tsv": 353, "simlex999.txt": 999}
    for name, size in (sizes | {"rw.txt": 2034}).items():
        scores = vectors.evaluate(real_data / "word_eval" / name)
        assert scores.get("questions", scores.get("pairs")) == size
