import numpy as np
import pytest

import seqjax
from seqjax import machine
from seqjax.data import building, sources
from seqjax.models.ngram import estimate


def test_training_that_cannot_fit_is_refused(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 10_000)
    with pytest.raises(seqjax.InputError, match=r"training needs .* GB of memory"):
        seqjax.run("lm_rnn", tmp_path, tiny)


def test_n_grams_are_refused_at_the_order_that_cannot_fit():
    ids = np.random.default_rng(0).integers(2, 1000, 10_000).astype(np.int32)
    estimate(ids, 1000, 3, memory=1.5e6)
    with pytest.raises(seqjax.InputError, match="the 4-grams of 10,000 tokens do not fit"):
        estimate(ids, 1000, 9, memory=1.5e6)


def test_too_many_different_tokens_are_refused(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "MAX_WORDS", 100)
    monkeypatch.setattr(sources, "BLOCK", 200)
    (tmp_path / "text").write_text(" ".join(map(str, range(1000))))
    with pytest.raises(seqjax.InputError, match="over 100 different tokens"):
        seqjax.run("lm_rnn", tmp_path / "run", tiny | {"data.train": tmp_path / "text"})


def test_text_without_spaces_still_comes_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", 50)
    monkeypatch.setattr(sources, "LONGEST_WORD", 100)
    (tmp_path / "text").write_text("你好E\u0301<unk>" * 500)
    blocks = list(sources.read_blocks(str(tmp_path / "text")))
    assert "".join(blocks) == "你好É<unk>" * 500 + "\n"
    assert max(map(len, blocks)) <= 150 and sum(block.count("<unk>") for block in blocks) == 500


def test_examples_that_cannot_fit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 100_000)
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("text,label\n" + "a text,1\n" * 200)
    assert len(sources.read_lines(str(tmp_path / "a.csv"))) == 201
    with pytest.raises(seqjax.InputError, match="is too large: its examples are held in memory"):
        seqjax.run("classify_rnn", tmp_path / "run", {"data.train": tmp_path / "*.csv"})
