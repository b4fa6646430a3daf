import numpy as np
import pytest

from seqjax import schema
from seqjax.data.documents import Documents, load_sentences
from seqjax.data.masking import MaskedBatcher
from seqjax.data.sentences import sentence_blocks


def documents_of(path, text):
    path.write_text(text)
    documents = "".join(sentence_blocks(str(path))).split("\n\n")
    return [document.strip().split("\n") for document in documents if document.strip()]


def test_raw_text_is_cut_at_sentences_and_blank_lines(tmp_path):
    text = '\n\nMr. Li paid 3.5 dollars. "Why?" He left\nA line\n\n\n\n你好。再见！\n'
    first = ["Mr. Li paid 3.5 dollars.", '"Why?"', "He left", "A line"]
    assert documents_of(tmp_path / "a", text) == [first, ["你好。", "再见！"]]


def test_wikitext_is_cut_at_titles_alone(tmp_path):
    text = ' \n = A = \n \n a b . c . " d \n \n = = Part = = \n \n e . \n'
    text += " = x = \n f \n \n = B = \n \n g . h . \n"
    assert documents_of(tmp_path / "a", text) == [
        ["a b .", 'c . "', "d", "e .", "= x =", "f"],
        ["g .", "h ."],
    ]


@pytest.mark.parametrize("pairs", [True, False])
def test_pairs_and_masks_follow_the_definition(tmp_path, pairs):
    # A word names its document, its sentence and its place, of which there are five.
    lines = (
        " ".join(f"{d}:{s}:{w}" for w in range(5)) + "\n" * (1 + 3 * (s == 11))
        for d in range(9)
        for s in range(12)
    )
    (path := tmp_path / "text").write_text("".join(lines))
    corpus = load_sentences(schema.Data(*[str(path)] * 3, tokenizer="whitespace"))
    documents, words = Documents(corpus.splits["train"]), corpus.vocabulary.words
    batcher = MaskedBatcher(documents, documents, corpus.vocabulary, 2000, 32, pairs)
    batch = batcher.draw(np.random.default_rng(0))
    rows, picked = np.arange(2000)[:, None], batch.weights > 0
    original, shown = batch.text.ids.copy(), batch.text.ids[rows, batch.picks][picked]
    original[rows, batch.picks] = batch.targets
    for ids, real, is_random in zip(original, batch.text.real, batch.is_random, strict=True):
        text = " ".join(words[n] for n in ids[real])
        assert text.startswith("[CLS] ") and text.endswith(" <eos>")
        parts = [
            np.array([w.split(":") for w in part.split()], int)
            for part in text[6:-6].split("<eos>")
        ]
        assert len(parts) == 1 + pairs
        assert all((np.diff(part @ [1000, 5, 1]) == 1).all() for part in parts)
        if pairs:
            end, start = parts[0][-1], parts[1][0]
            assert (end[2], start[2]) == (4, 0)
            assert end[0] != start[0] if is_random else (start - end)[:2].tolist() == [0, 1]
    assert batch.is_random.mean() == pytest.approx(0.5 * pairs, abs=0.04)
    assert all(":" in words[n] for n in batch.targets[picked])
    assert picked.sum() / (batch.text.real.sum() - 2000 * (2 + pairs)) == pytest.approx(
        0.15, abs=0.005
    )
    assert np.mean(shown == words.index("[MASK]")) == pytest.approx(0.8, abs=0.02)
    assert np.mean(shown == batch.targets[picked]) == pytest.approx(0.1, abs=0.015)
    again = batcher(np.array([0, batcher.steps_per_epoch]), 0)
    assert (again.picks[0] != again.picks[1]).any()
