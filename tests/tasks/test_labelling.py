import jax
import numpy as np
import pytest

import seqjax
from seqjax.config import validate
from seqjax.data.codec import Codec
from seqjax.data.labelled import Scheme
from seqjax.data.packing import scoring_batches
from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import Vocabulary
from seqjax.tasks.labelling import Labelling

pytestmark = pytest.mark.usefixtures("quick_compiles")

WORDS = ["<eos>", "<unk>", "[CLS]", *"abcdef"]
QUICK = {"train.steps": 60, "train.eval_every": 60}


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    """The label says whether w1 or w2 is in the text."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("reviews") / "reviews.csv"
    texts = [rng.permutation([1 + n % 2, *rng.integers(5, 12, 4)]) for n in range(400)]
    rows = (
        " ".join(f"w{word}" for word in text) + f",{'<b>good</b>' if 1 in text else 'bad'}\n"
        for text in texts
    )
    path.write_text("text,label\n" + "".join(rows))
    return str(path)


def untrained(name, encoder, tagging, pairs, seq_len=12):
    shape = {
        "model.hidden_size": 8,
        "model.num_layers": 2,
        "model.elmo_size": 4,
        "train.seq_len": seq_len,
    }
    config = validate({"model.name": name, "model.encoder": encoder, "train.steps": 1, **shape})
    codec = Codec(Tokenizer("char"), Vocabulary(WORDS, [1] * len(WORDS)))
    use = Labelling(config, codec, Scheme(tagging, ["1"] * (2 + pairs), 2, ["x", "y", "z"]))
    batch = next(scoring_batches(*use.frame([["a", "b"][: 1 + pairs]])[:2]))
    shapes = jax.eval_shape(lambda: use.module.init(jax.random.key(0), batch, method="log_probs"))
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.5, x.shape)), shapes["params"])
    return use, lambda inputs: use.log_probs(params, use.frame(inputs))


@pytest.mark.parametrize(
    ("name", "encoder", "tagging", "pairs"),
    [
        ("bert_finetune", "bert", False, True),
        ("bert_finetune", "gpt", False, False),
        ("classify_rnn", "rnn", False, True),
        ("classify_rnn", "decomposable", False, True),
        ("tag_rnn", "elmo", True, False),
    ],
)
def test_an_example_depends_on_all_its_text_and_on_no_other(name, encoder, tagging, pairs):
    _, log_probs = untrained(name, encoder, tagging, pairs)
    inputs = [
        texts if pairs or tagging else ["".join(texts)]
        for texts in (["ab", "c"], ["ab", "d"], ["fb", "c"], ["e", "dca"])
    ]
    together, alone = log_probs(inputs), [log_probs([x]) for x in inputs]
    np.testing.assert_allclose(together, np.concatenate(alone), atol=1e-5)
    assert all(np.abs(alone[0][0] - other[0]).max() > 1e-5 for other in alone[1:3])


def test_many_texts_of_unlike_lengths_come_back_in_order():
    _, log_probs = untrained("classify_rnn", "rnn", False, False, seq_len=64)
    kinds, order = [["ab"], ["c" * 40], ["def"]], [0, 2] * 60 + [1, 0, 1]
    np.testing.assert_allclose(
        log_probs([kinds[n] for n in order]), log_probs(kinds)[order], atol=1e-5
    )


def test_long_texts_are_truncated_but_every_word_is_tagged():
    use, _ = untrained("bert_finetune", "bert", False, True)
    ids, _, too_long = use.frame([["a" * 20, "bb"], ["a" * 20, "b" * 20], ["a", ""]])
    texts = ["".join(use.codec.tokens(row)).replace("<eos>", "|") for row in ids]
    assert (texts, too_long) == (["[CLS]aaaaaaa|bb|", "[CLS]aaaaa|bbbb|", "[CLS]a||"], 2)
    use, _ = untrained("bert_finetune", "bert", True, False)
    words = ["ab", "c", "d" * 30, "\u2003", *["efa", "b"] * 9]
    ids, places, too_long = use.frame([words, ["f"]])
    firsts = [WORDS[row[at]] for row, own in zip(ids, places, strict=True) for at in own]
    assert firsts == ["a", "c", "d", "<unk>", *"eb" * 9, "f"]
    assert ids.lengths.max() <= 12 and too_long == 1


@pytest.mark.parametrize("freeze", [True, False])
def test_word_vectors_are_frozen_or_tuned(reviews, tmp_path, freeze):
    (tmp_path / "words.vec").write_text("3 2\nW1 1 0\nw2 0 1\nlikew1 1 0\n")
    settings = {
        "data.train": reviews,
        "model.pretrained": tmp_path / "words.vec",
        "model.freeze": freeze,
    }
    more = {
        "model.hidden_size": 8,
        "model.dropout": 0,
        "optim.weight_decay": 0.1,
        "optim.learning_rate": 0.03,
    }
    result = seqjax.run("classify_rnn", tmp_path / "run", QUICK | settings | more)
    model = seqjax.load(tmp_path / "run")
    assert result["test/accuracy"] == result["test/f1"] == result["test/matthews"] == 1
    assert (
        model.params["embedding"]["rows"][model.vocabulary.ids["w1"]].tolist() == [1, 0]
    ) == freeze
    assert model.predict(["w5 likew1 w6", "", "w7 w2"]) == ["<b>good</b>", "", "bad"]
    assert sum(model.predict("w2", probabilities=True).values()) == pytest.approx(1, abs=1e-5)
    page = (tmp_path / "run" / "report.html").read_text()
    assert "Confusion matrix" in page and "<b>good" not in page


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pretraining", "tuning"), [("elmo", "classify_rnn"), ("lm_transformer", "bert_finetune")]
)
def test_a_language_model_run_is_a_start(pretraining, tuning, reviews, text_file, tmp_path):
    small = {
        "model.hidden_size": 16,
        "model.num_layers": 1,
        "train.seq_len": 16,
        "train.batch_size": 8,
    }
    first = seqjax.run(
        pretraining,
        tmp_path / "a",
        QUICK | small | {"data.train": text_file, "optim.learning_rate": 0.02},
    )
    assert first["test/perplexity"] < 0.7 * first["test/unigram_perplexity"]
    settings = {"data.train": reviews, "model.pretrained": tmp_path / "a", "model.freeze": True}
    assert (
        seqjax.run(tuning, tmp_path / "b", QUICK | settings | {"optim.learning_rate": 0.03})[
            "test/accuracy"
        ]
        > 0.7
    )
    before, after = (seqjax.load(tmp_path / name).params for name in "ab")
    layers = (before["body"], after["body"]["elmo"] if pretraining == "elmo" else after["body"])
    assert jax.tree.all(jax.tree.map(np.array_equal, *layers))


def test_the_tagger_uses_context_that_the_hmm_lacks(tmp_path):
    counted = seqjax.run("tag_hmm", tmp_path / "hmm")
    small = {
        "model.hidden_size": 32,
        "model.num_layers": 1,
        "model.dropout": 0,
        "optim.learning_rate": 0.03,
    }
    assert (
        0.3
        < counted["test/f1"]
        < 0.9
        < seqjax.run("tag_rnn", tmp_path / "rnn", QUICK | small | {"train.steps": 240})["test/f1"]
    )
    assert seqjax.load(tmp_path / "rnn").predict("Book a flight to New York") == "O O O O B-TO I-TO"
    assert len(seqjax.load(tmp_path / "hmm").predict("Unseen words on Monday").split()) == 4
    with pytest.raises(seqjax.InputError, match="but got nan"):
        seqjax.load(tmp_path / "hmm").predict(["to Oslo", float("nan")])
    with pytest.raises(seqjax.InputError, match="no Flax parameters"):
        _ = seqjax.load(tmp_path / "hmm").params


@pytest.mark.slow
def test_packed_rows_train_alike_in_micro_batches_and_in_a_pack(reviews, tmp_path, losses):
    settings = {
        "data.train": reviews,
        "model.hidden_size": 8,
        "model.dropout": 0,
        "train.steps": 20,
    }
    settings |= {"train.batch_size": 21, "train.eval_every": 20, "train.log_every": 5}
    seqjax.run(
        "classify_rnn", tmp_path / "pack", settings | {"sweep.seed": [0, 1], "launch.pack": 2}
    )
    seqjax.run("classify_rnn", tmp_path / "parts", settings | {"train.micro_batches": 4})
    assert losses(tmp_path / "parts") == pytest.approx(
        losses(tmp_path / "pack" / "seed=0"), rel=1e-4
    )


@pytest.mark.parametrize("name", ["task.json", "hmm.npz"])
def test_a_damaged_file_is_named_and_made_again(tmp_path, name):
    seqjax.run("tag_hmm", tmp_path)
    expected = seqjax.load(tmp_path).predict("to Oslo")
    (tmp_path / name).write_text("{}")
    with pytest.raises(seqjax.InputError, match=f"{name} is damaged"):
        seqjax.load(tmp_path)
    (tmp_path / "result.json").unlink()
    seqjax.run("tag_hmm", tmp_path)
    assert seqjax.load(tmp_path).predict("to Oslo") == expected
