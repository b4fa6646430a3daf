import random

import pytest

from seqjax.config import validate
from seqjax.data.bpe import BytePairs, train_bpe
from seqjax.data.corpus import load_corpus
from seqjax.data.tokenizer import Tokenizer
from seqjax.errors import InputError

TEXT = "the cat sat on the mat\nthe dog, the <eos> and the <0x41> sat\n" * 50
ODD = [
    "the",
    " ",
    "  ",
    "\n",
    "\t",
    "▁",
    "<unk>",
    "<eos>",
    "<0x41>",
    "é",
    "你",
    "😀",
    "\xa0",
    "ﬁ",
    "\x01",
]


def test_any_text_comes_back_and_blocks_make_no_difference():
    model = train_bpe([TEXT], len(TEXT), 300)
    assert model == train_bpe([TEXT], len(TEXT), 300)
    tokenizer, rng = Tokenizer("bpe", bpe=BytePairs(model)), random.Random(0)

    def tokens(blocks):
        return [token for coded in tokenizer(blocks) for token in coded.tolist()]

    assert tokens(["the cat\n"]) == ["the", "▁cat", "<eos>"]
    for _ in range(300):
        text = "".join(rng.choices(ODD, k=rng.randrange(12)))
        cut = rng.randint(0, len(text))
        assert tokenizer.text(tokens([text])) == text
        assert tokens([text[:cut], text[cut:]]) == tokens([text])


def test_held_out_text_is_not_trained_on(tmp_path):
    (tmp_path / "t.txt").write_text("abc abc abc\n" * 190 + "xyz xyz xyz\n" * 10)
    settings = {"data.train": str(tmp_path / "t.txt"), "data.tokenizer": "bpe", "train.steps": 1}
    corpus = load_corpus(validate(settings).data)
    words = corpus.vocabulary.words
    test = corpus.tokenizer.text(words[index] for index in corpus.splits["test"])
    assert test == "xyz xyz xyz\n" * 10 and corpus.characters["test"] == len(test)
    assert "▁abc" in words and not any("y" in word for word in words)


def test_too_few_pieces_are_refused_with_the_number_needed():
    with pytest.raises(InputError, match=r"needs data\.bpe_size=2\d\d or more"):
        train_bpe([TEXT], len(TEXT), 260)
