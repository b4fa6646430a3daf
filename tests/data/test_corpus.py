import logging
import os

import numpy as np
import pytest

from seqjax import InputError
from seqjax.config import validate
from seqjax.data import batches
from seqjax.data.corpus import encode_texts, learn_codec, load_corpus
from seqjax.data.vocabulary import EOS_ID, Vocabulary
from seqjax.data.word_paths import read_word_paths


def corpus(**settings):
    data = {f"data.{key}": str(value) for key, value in settings.items()}
    return load_corpus(validate({"train.steps": 1, **data}).data)


def write(folder, text, name="a.txt"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def test_the_vocabulary_comes_from_the_training_text_alone(tmp_path):
    train, other = (
        write(tmp_path, "c b b a a a <unk> d d\n"),
        write(tmp_path, "z z z z a\n", "b.txt"),
    )
    vocabulary = corpus(train=train, valid=other, test=other, min_count=2).vocabulary
    assert vocabulary.words == ["<eos>", "<unk>", "a", "b", "d"]
    assert vocabulary.counts.tolist() == [1, 2, 3, 2, 2]
    capped = corpus(train=train, valid=other, test=other, max_vocab=3)
    assert capped.vocabulary.counts.tolist() == [1, 6, 3]
    assert capped.splits["test"].tolist() == [1, 1, 1, 1, 2, 0]


@pytest.mark.parametrize("separator", ["\n", " "])
def test_held_out_splits_share_no_token_with_training_and_lose_none(separator, tmp_path):
    text = separator.join(f"a{n} b{n} c{n}" for n in range(20_000))
    held = corpus(train=write(tmp_path, text))
    sizes = {split: len(ids) for split, ids in held.splits.items()}
    assert sum(sizes.values()) == (80_000 if separator == "\n" else 60_001)
    for split in ("valid", "test"):
        assert set(held.splits[split]) <= {0, 1}  # Every word is unique, so none is known.
        assert sizes[split] == pytest.approx(0.05 * sum(sizes.values()), rel=0.02)
    if separator == "\n":
        assert all((ids[3::4] == EOS_ID).all() for ids in held.splits.values())


def test_the_cache_follows_content_and_settings_not_names_or_dates(tmp_path):
    path = write(tmp_path, "a B\n" * 50)
    first, stat = corpus(train=path), path.stat()
    assert isinstance(first.splits["train"].base, np.memmap)
    assert corpus(train=write(tmp_path, "a B\n" * 50, "copy.txt")).key == first.key
    assert "b" in corpus(train=path, lowercase=True).vocabulary.words
    write(tmp_path, "a C\n" * 50)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "C" in corpus(train=path).vocabulary.words


@pytest.mark.parametrize(
    ("text", "message"), [("", "is empty"), (" \n\n", "is empty"), ("a\n", "too short")]
)
def test_too_little_text_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        corpus(train=write(tmp_path, text))


def test_the_default_corpus():
    default = corpus()
    assert sum(map(len, default.splits.values())) == pytest.approx(2.27e6, rel=0.02)
    assert default.vocabulary.words[2] == "the"


def test_real_corpora_have_their_published_sizes(real_data):
    splits = ("train", "valid", "test")
    ptb = corpus(**{s: real_data / f"ptb/ptb.{s}.txt.xz" for s in splits})
    assert [len(ptb.splits[s]) for s in splits] == [929_589, 73_760, 82_430]
    assert len(ptb.vocabulary) == 10_000
    files = {s: real_data / f"wikitext2/wiki.{s}.tokens.xz" for s in splits}
    wiki = corpus(**files, score_blank_lines=True)
    assert [len(wiki.splits[s]) for s in splits] == [2_088_628, 217_646, 245_569]
    novel = corpus(train=real_data / "zh_novels/sanguoyanyi.txt.xz", tokenizer="char")
    assert 3500 < len(novel.vocabulary) < 4000


@pytest.mark.parametrize("size", [12, 13, 50, 59, 60])
def test_sequential_batches_predict_every_token_once_from_the_one_before(size):
    batcher = batches.Sequential(np.arange(1, size + 1), batch_size=3, seq_len=4)
    steps = batcher.steps_per_epoch
    epoch, following = batcher(np.arange(steps)), batcher(steps + np.arange(steps))
    real = epoch.weights.swapaxes(0, 1) > 0
    inputs, targets = epoch.inputs.swapaxes(0, 1)[real], epoch.targets.swapaxes(0, 1)[real]
    assert targets.tolist() == list(range(1, size + 1))
    assert (inputs == EOS_ID).sum() == 3 and ((inputs == targets - 1) | (inputs == EOS_ID)).all()
    assert epoch.restart.tolist() == [[True] * 3] + [[False] * 3] * (steps - 1)
    assert epoch.weights.any(axis=(1, 2)).all()
    np.testing.assert_equal(epoch, following)


def test_random_batches_depend_on_seed_and_step_alone():
    batcher = batches.Random(np.arange(1, 30), batch_size=3, seq_len=4)
    many = batcher(np.arange(100), seed=1)
    np.testing.assert_equal(batcher(np.array([7]), seed=1).targets[0], many.targets[7])
    assert (batcher(np.arange(100), seed=2).targets != many.targets).any()
    assert set(many.targets.ravel()) == set(range(1, 30))
    assert (many.inputs == many.targets - 1).all() and many.restart.all()


VOCABULARY = Vocabulary(["<eos>", "<unk>", "cat", "dog", "run"], [1] * 5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("00\tcat\t9\n01\tdog\t8\n1\trun\t7\n1\tfly\t7\n", ["0 0", "0 1", "1"]),
        ("00 Cat\r\n\r\n01  dog \r\n1 Dog\r\n1 run", ["0 0", "0 1", "1"]),
        (
            "My clusters\nPath\tWord\tCount\n\n00\tcat\t9\n01\tdog\t8\n1\trun\t7\n",
            ["0 0", "0 1", "1"],
        ),
        ("thing/pet\tcat\nthing/pet\tdog\n", ["thing pet", "thing pet", ""]),
        ('00;cat;9\n;;\n"01";"dog";8,5\n1;";";1\n1;run;7\n', ["0 0", "0 1", "1"]),
        ('00\tcat\n"01"\t"dog"\n1\t"\t5\n1\trun\n', ["0 0", "0 1", "1"]),
        ("12\tcat\n10\tdog\n", ["12", "10", ""]),
    ],
)
def test_word_paths(text, expected, tmp_path):
    paths = read_word_paths(str(write(tmp_path, text)), VOCABULARY, lowercase=True)
    assert [" ".join(path) for path in paths] == ["", "", *expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\tcat\n1:dog\n", "line 2: expected PATH"),
        ("0\tcat\n1\tcat\n", "line 2: 'cat' has a second path"),
        ("Brown clusters\n0\tcat\n1\tdog\n", "line 1 looks like a title"),
        ("cat\t0\ndog\t1\n", "PATH, a tab"),
    ],
)
def test_bad_word_paths_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_word_paths(str(write(tmp_path, text)), VOCABULARY, lowercase=False)


def test_overlapping_splits_and_mostly_unknown_text_are_warned_of(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("seqjax"), "propagate", True)
    path = write(tmp_path, "".join(f"句子{number}\n" for number in range(100)))
    corpus(train=path, tokenizer="char")
    assert "Warning" not in caplog.text
    corpus(train=tmp_path, test=path)
    assert "data.tokenizer" in caplog.text and "data.test is also trained on" in caplog.text


@pytest.mark.parametrize("tokenizer", ["word", "char", "bpe", "wordpiece"])
def test_texts_get_the_same_ids_from_the_cache_and_in_any_blocks(tokenizer, monkeypatch):
    data = validate({"train.steps": 1, "data.tokenizer": tokenizer, "data.bpe_size": 300}).data
    texts = [f"Wörd{n % 7} and <eos> {n}, then" * (n % 5) for n in range(60)]
    codec = learn_codec(data, texts[:40], None)[0].with_words(["57"])
    expected = list(map(list, codec.encode(texts)))
    monkeypatch.setattr("seqjax.data.codec._LINES", 7)
    monkeypatch.setattr("seqjax.data.coded._REMEMBERED", 20)
    assert list(map(list, codec.encode(texts))) == expected
    monkeypatch.setattr("seqjax.data.corpus._MANY_TEXTS", 0)
    assert list(map(list, encode_texts(data, codec, texts))) == expected
