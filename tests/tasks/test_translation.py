import io
import json

import jax
import numpy as np
import pytest

import seqjax
from seqjax.cli.main import main
from seqjax.config import validate
from seqjax.data.packing import lay
from seqjax.data.ragged import Ragged
from seqjax.heads import Full
from seqjax.tasks.registry import Tasks

pytestmark = pytest.mark.usefixtures("quick_compiles")

SMALL = {"model.hidden_size": 32, "model.num_layers": 1, "data.tokenizer": "whitespace"}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Letters become upper case. One pair is half empty, and one is too long."""
    rng = np.random.default_rng(0)
    lines = [" ".join(rng.choice(list("abcdef"), rng.integers(1, 6))) for _ in range(1500)]
    path = tmp_path_factory.mktemp("pairs") / "pairs.tsv"
    path.write_text(
        "".join(f"{line}\t{line.upper()}\n" for line in lines) + f"a\t\n{'a ' * 200}\tA\n"
    )
    return str(path)


@pytest.fixture(scope="module")
def run(pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("translator")
    settings = {
        "data.train": pairs,
        "train.steps": 200,
        "train.eval_every": 100,
        "model.dropout": 0,
    }
    seqjax.run("translate_rnn", folder, SMALL | settings | {"optim.learning_rate": 0.02})
    return folder


@pytest.mark.parametrize(
    "settings",
    [
        {
            "model.name": "translate_transformer",
            "model.num_layers": 2,
            "data.shared_vocabulary": True,
        },
        {
            "model.attention": "additive",
            "model.reverse_source": True,
            "model.cell": "gru",
            "head.name": "huffman",
        },
        {"model.attention": "dot", "model.peeky": True, "model.num_layers": 2, "head.name": "nce"},
        {"model.bidirectional": False, "model.cell": "rnn", "head.name": "adaptive"},
    ],
    ids=str,
)
def test_neither_batch_nor_padding_matters_and_the_search_agrees_with_training(pairs, settings):
    base = {"model.name": "translate_rnn", "data.train": pairs, "train.steps": 1}
    task = Tasks()(validate(SMALL | base | settings))
    use, batch = task.use, jax.tree.map(lambda x: x[0], task.batches(np.arange(1), 0))
    shapes = jax.eval_shape(lambda: use.module.init(jax.random.key(0), batch, (), method="loss"))
    rng = np.random.default_rng(0)
    params = jax.tree.map(
        lambda x: jax.numpy.asarray(rng.normal(0, 0.4, x.shape)), shapes["params"]
    )
    sources = use.source.encode(["a b c", "f", "e d a b b c", "c c"])
    found = use.search(params, sources, 3, 0.0, 3)
    for n, together in enumerate(found[:2]):
        (alone,) = use.search(params, sources.take([n]), 3, 0.0, 3)
        assert [ids.tolist() for ids, _ in alone] == [ids.tolist() for ids, _ in together]

    outputs = [[*ids, 0] for best in found for ids, _ in best]
    sides = (
        sources.take(np.arange(4).repeat(3)),
        Ragged.of(np.concatenate(outputs), list(map(len, outputs))),
    )
    one_row = Ragged.of(np.arange(12), [12])
    packed = tuple(lay(side, len(side.values) + 3, one_row) for side in sides)
    log_prob = jax.jit(lambda: use.module.apply({"params": params}, packed, method="score"))()[
        0, :-3
    ]
    scores = [score for best in found for _, score in best]
    np.testing.assert_allclose(
        np.add.reduceat(np.asarray(log_prob), sides[1].offsets[:-1]), scores, rtol=1e-4
    )


def test_label_smoothing_is_cross_entropy_against_the_mixed_target():
    head, hidden = (
        Full(np.arange(1, 8), 3, label_smoothing=0.2),
        jax.random.normal(jax.random.key(0), (5, 3)),
    )
    targets, weights = np.array([0, 6, 2, 2, 1]), np.array([1, 0, 1, 2, 1.0])
    variables = head.init(jax.random.key(1), hidden, targets, method="loss")

    def plain(variables, hidden):
        wanted = 0.8 * np.eye(7)[targets] + 0.2 / 7
        return -(wanted * head.apply(variables, hidden, method="log_probs")).sum(1) @ weights

    def ours(variables, hidden):
        return head.apply(variables, hidden, targets, weights, method="loss")[0]

    found, expected = (jax.value_and_grad(f, (0, 1))(variables, hidden) for f in (ours, plain))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), found, expected)


@pytest.mark.slow
def test_a_run_learns_counts_bad_pairs_and_shows_its_outputs(run):
    result, page = json.loads((run / "result.json").read_text()), (run / "report.html").read_text()
    assert result["test/accuracy"] > 0.9 and result["test/bleu"] > 90
    assert result["train/half_empty_pairs"] == result["train/too_long_pairs"] == 1
    assert all(text in page for text in ("Test outputs", "Attention", "Validation BLEU", "tok:13a"))


def test_predict_keeps_order_and_empty_lines(run, monkeypatch, capsys):
    def predict(*flags):
        monkeypatch.setattr("sys.stdin", io.StringIO("a b c d\n\nf e\n"))
        main(["predict", str(run), *flags])
        return capsys.readouterr().out.splitlines()

    assert predict() == predict("--beam-size=1") == ["A B C D", "", "F E"]
    first, empty, _ = map(json.loads, predict("--n-best=3"))
    assert (len(first), first[0]["text"], empty) == (3, "A B C D", [])
    assert first[0]["score"] > first[1]["score"] >= first[2]["score"]
    with pytest.raises(seqjax.InputError, match="no option probabilities"):
        seqjax.load(run).predict("a", probabilities=True)


def test_test_pairs_are_never_dropped(run, tmp_path):
    (tmp_path / "source").write_text(f"a b\n\nc\n{'a ' * 140}\n")
    (tmp_path / "target").write_text("A B\nA\n\nA\n")
    scores = seqjax.load(run).evaluate(tmp_path / "source", tmp_path / "target")
    assert (scores["examples"], scores["accuracy"]) == (4, 0.25)


@pytest.mark.slow
def test_a_run_starts_from_another(run, pairs, tmp_path):
    settings = {
        "data.train": pairs,
        "train.init_from": run,
        "train.steps": 1,
        "optim.learning_rate": 1e-9,
    }
    assert seqjax.run("translate_rnn", tmp_path / "a", settings)["test/accuracy"] > 0.9
    for experiment, more, message in [
        ("translate_rnn", {"model.hidden_size": 64}, "model.hidden_size cannot be 64: .* has 32"),
        ("translate_transformer", {}, "holds model.name=translate_rnn"),
    ]:
        with pytest.raises(seqjax.InputError, match=message):
            seqjax.run(experiment, tmp_path / "b", settings | more)


def test_tying_and_smoothing_are_on_only_where_they_are_defined():
    def chosen(**overrides):
        from seqjax.plan import make_plan
        from seqjax.sweeps.grid import expand

        config = expand(make_plan(seqjax.experiment("translate_transformer"), overrides))[0].config
        return config.model.tie_weights, config.head.label_smoothing

    assert chosen() == (True, 0.1) and chosen(**{"head.name": "nce"}) == (True, 0)
    assert (
        chosen(**{"head.name": "huffman"})
        == chosen(**{"sweep.head.name": ["full", "nce"]})
        == (False, 0)
    )
    with pytest.raises(seqjax.InputError, match="label_smoothing needs the full softmax"):
        chosen(**{"head.name": "nce", "head.label_smoothing": 0.1})


def test_sums_are_right_and_the_splits_disjoint():
    data = Tasks()(
        validate(
            {
                "model.name": "translate_rnn",
                "data.train": "builtin:addition",
                "data.tokenizer": "char",
                "train.steps": 1,
            }
        )
    ).data
    held = dict(data.splits["valid"] + data.splits["test"])
    assert len(held) == 5000 and all(sum(map(int, q.split("+"))) == int(a) for q, a in held.items())
    assert not held.keys() & set(map(data.source.decode, data.train.sources))
