import functools
import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import seqjax
from seqjax import heads
from seqjax.cli.main import main
from seqjax.data.cooccurrence import Cells
from seqjax.layers.subwords import SubwordEmbedding
from seqjax.layers.table import Table, uniform
from seqjax.models.glove import GloVe
from seqjax.models.word2vec import CBOW, SkipGram
from seqjax.training import rows
from seqjax.training.optimizer import Optimizer, Rates

MODELS = ("skipgram", "cbow", "fasttext", "glove")
rng = np.random.default_rng(0)
WORDS = ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 5)) for _ in range(30)]
KEY = jax.random.key(0)


def topic_text(path, lines=1500, end="\n", filler=0.0):
    """Each line draws from one of three topics of ten words, and from "the" with some chance."""
    rng = np.random.default_rng(0)  # The text must not depend on which tests ran before.
    chances = [(1 - filler) / 10] * 10 + [filler]
    topics = ([*WORDS[topic::3], "the"] for topic in rng.integers(3, size=lines))
    path.write_text(end.join(" ".join(rng.choice(topic, 40, p=chances)) for topic in topics))
    return {"data.train": str(path), "model.embed_size": 16}


def topic_accuracy(vectors):
    nearest = ([near for near, _ in vectors.similar(word, 6) if near != "the"] for word in WORDS)
    return np.mean([near in WORDS[n % 3 :: 3] for n, found in enumerate(nearest) for near in found])


@pytest.mark.parametrize("model", MODELS)
def test_defaults_stay_finite_and_learn_on_thirty_words_half_of_them_one_on_one_line(
    model, tmp_path
):
    settings = topic_text(tmp_path / "t.txt", end=" ", filler=0.5)
    axis = {} if model == "glove" else {"sweep.data.subsample": [0, 1e-3]}
    results = seqjax.run(model, tmp_path / "run", settings | axis)
    for result in results if axis else [results]:
        vectors = seqjax.load_vectors(tmp_path / "run" / result.get("folder", ""))
        assert np.isfinite(vectors.vectors).all() and topic_accuracy(vectors) > 0.95
        assert result["train/tokens"] == pytest.approx(result["train/epochs"] * 60_001, abs=200)


@pytest.mark.slow
def test_the_comparison_ranks_heads_by_held_out_pairs_and_shows_evaluation_sets(tmp_path, capsys):
    (tmp_path / "pairs.tsv").write_text(
        "".join(f"{WORDS[0]}\t{w}\t{n % 3 == 0:d}\n" for n, w in enumerate(WORDS))
    )
    settings = topic_text(tmp_path / "t.txt") | {
        "data.subsample": 0,
        "train.steps": 80,
        "compare.regimes": "steps",
        "eval.sets": tmp_path / "pairs.tsv",
    }
    flags = (f"--config.{key}={value}" for key, value in settings.items())
    main(["--config=compare_softmax_skipgram", f"--workdir={tmp_path / 'run'}", *flags])
    assert "pairs 100.0%" in capsys.readouterr().out
    results = [json.loads(file.read_text()) for file in tmp_path.glob("run/*/result.json")]
    assert len(results) == 7
    for result in results:
        assert 9.9 < result["test/perplexity"] < 13 < 28 < result["test/unigram_perplexity"]
        assert result["eval/pairs/spearman"] > 0.75
    assert "A map of words" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("name", ["out.vec", "out.bin"])
def test_gensim_reads_exported_fasttext_run(gensim, name, tmp_path):
    seqjax.run("fasttext", tmp_path / "run", topic_text(tmp_path / "t.txt"))
    main(["export", str(tmp_path / "run"), f"--out={tmp_path / name}"])
    expected = seqjax.load_vectors(tmp_path / "run")
    actual = gensim.models.KeyedVectors.load_word2vec_format(
        tmp_path / name, binary=name.endswith("bin")
    )
    assert actual.index_to_key == expected.words
    np.testing.assert_array_equal(actual.vectors, expected.vectors)


def test_a_fasttext_run_answers_exports_and_loads_without_its_stored_vectors(tmp_path, capsys):
    settings = topic_text(tmp_path / "t.txt") | {"data.valid": str(tmp_path / "t.txt")}
    result = seqjax.run("fasttext", tmp_path / "first", settings)
    run = shutil.move(tmp_path / "first", tmp_path / "run")
    main(["vectors", str(run), "similar", WORDS[0] + "s", "--count=1"])
    assert capsys.readouterr().out.startswith(WORDS[0] + "\t")
    vectors = seqjax.load_vectors(run)
    for name in ("out.vec", "out.bin"):
        main(["export", str(run), f"--out={tmp_path / name}"])
        exported = seqjax.load_vectors(tmp_path / name)
        assert exported.words == vectors.words and sorted(vectors) == sorted(WORDS)
        np.testing.assert_array_equal(exported.vectors, vectors.vectors)
    (run / "vectors.npz").unlink()
    model = seqjax.load(run)
    np.testing.assert_array_equal(model.vectors["unseen" + WORDS[1]], vectors["unseen" + WORDS[1]])
    assert model.evaluate(tmp_path / "t.txt")["loss"] == pytest.approx(result["valid/loss"])


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("skipgram", {}, "no line of data.train has two known words"),
        ("glove", {}, "no line of data.train has two known words"),
        ("glove", {"head.name": "nce"}, "head.name has no effect with model.name=glove"),
        ("cbow", {"train.patience": 2}, "no effect without validation text"),
        ("cbow", {"sweep.model.window": [2, 3], "search.method": "optuna"}, "validation score"),
    ],
)
def test_what_cannot_work_is_refused(model, settings, message, tmp_path):
    (tmp_path / "t.txt").write_text("one\ntwo\n" * 20)
    with pytest.raises(seqjax.InputError, match=message):
        seqjax.run(model, tmp_path / "run", {"data.train": tmp_path / "t.txt", **settings})


def tiles_of(kind, ids, training, key=KEY):
    inputs = functools.partial(Table, (9, 9), lambda *_: jnp.eye(9))
    module = kind(inputs, functools.partial(heads.Full, np.ones(9), 9), 2)
    return module.init_with_output(key, jnp.array([ids]), training, method="tiles")[0]


def test_a_window_shrinks_and_stops_at_the_end_of_a_line():
    ids = [2, 3, 4, 5, 0, 0, 6, 7, 8]
    assert tiles_of(SkipGram, ids, True).weights[0].tolist() == [
        [0.5, 1, 0, 1, 0, 0, 0, 0, 0],
        [0, 0.5, 1, 0, 0, 0, 0, 0, 0],
        [0] * 9,
        [0] * 9,
        [0, 0, 0, 0, 0, 0, 0, 1, 0.5],
    ]
    bags = tiles_of(CBOW, ids, False)
    np.testing.assert_allclose(bags.hidden[0, 0], np.isin(np.arange(9), [2, 3, 5]) / 3)
    assert np.diag(bags.weights[0]).tolist() == [1, 1, 0, 0, 1]
    drawn = jax.vmap(lambda key: tiles_of(CBOW, ids, True, key).hidden[0, 0, 2] > 0)
    assert 0.4 < drawn(jax.random.split(KEY, 400)).mean() < 0.6


@pytest.mark.parametrize("name", ["sgd", "adagrad"])
def test_subwords_are_averaged_and_their_row_updates_equal_the_dense_ones(name):
    offsets, ngrams = np.array([0, 0, 3, 14, 15]), rng.integers(9, size=15)
    layer = SubwordEmbedding(offsets, ngrams, np.full(4, 0.25), 3, uniform(1))
    ids, wanted = jnp.array([[2, 1, 2], [0, 3, 2]]), rng.normal(size=(2, 3, 3))
    params = layer.init(KEY, ids)["params"]
    own, shared = params["words"]["rows"], params["ngrams"]["rows"]
    means = [np.mean([own[w], *shared[ngrams[offsets[w] : offsets[w + 1]]]], 0) for w in range(4)]
    apply = functools.partial(layer.apply, rngs={"noise": KEY})
    np.testing.assert_allclose(apply({"params": params}, ids), np.array(means)[ids], atol=1e-6)

    def loss(variables, mutable):
        vectors, reads = apply(variables, ids, mutable=mutable)
        return ((vectors * wanted).sum(), None), reads

    rule = Optimizer(name)
    a, b = (
        rule.update(
            params, rule.init(params), rows.value_and_gradients(loss, params, by_row)[2], Rates(0.1)
        )
        for by_row in (True, False)
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), a, b)


def test_the_row_clip_bounds_a_crowded_row_and_leaves_the_others():
    params = {"table": jnp.zeros((3, 2))}
    gradient = rows.Rows(jnp.array([0] * 50 + [1]), jnp.tile(jnp.array([3.0, 4.0]), (51, 1)))
    rule = Optimizer("sgd")
    stepped, _ = rule.update(
        params, rule.init(params), {("table",): gradient}, Rates(0.1, row_clip=2)
    )
    np.testing.assert_allclose(stepped["table"], [[-1.2, -1.6], [-0.3, -0.4], [0, 0]], rtol=1e-5)


def test_glove_follows_its_definition():
    params = {"table": {"rows": rng.normal(size=(4, 6))}, "bias": {"rows": rng.normal(size=(4, 2))}}
    batch = Cells(np.array([[3, 2, 3, 3]]), np.float32([[0, 4, 50, 0]]), np.ones(1))
    total, _ = GloVe(4, 3, 10.0).apply({"params": params}, batch, (), method="loss")
    (w, c), (b, d) = np.hsplit(params["table"]["rows"], 2), params["bias"]["rows"].T
    expected = sum(
        min(1, x / 10) ** 0.75 * (w[i] @ c[j] + b[i] + d[j] - np.log(x)) ** 2 / 2
        for i, j, x in [(3, 2, 4), (2, 3, 4), (3, 3, 50)]
    )
    assert total == pytest.approx(expected, rel=1e-5)


def test_either_direction_gives_the_same_pairs():
    ids = np.array([0, 0, *rng.integers(9, size=12), 0, 0])

    def pairs(kind):
        tiles = tiles_of(kind, ids, True)
        targets = jax.nn.one_hot(tiles.targets, 9)
        return np.einsum("gnu,gnm,gmv->uv", tiles.hidden, tiles.weights, targets)

    expected = pairs(SkipGram)
    assert expected.sum() > 10
    np.testing.assert_allclose(pairs(functools.partial(SkipGram, predict_centres=True)), expected)


def test_windows_are_not_ranked_against_each_other(tmp_path, flags, capsys):
    settings = topic_text(tmp_path / "t.txt", 200) | {"data.holdout": 0.1, "train.steps": 2}
    launch = ["--config=cbow", "--sweep.model.window=1,2", f"--workdir={tmp_path / 'r'}"]
    main([*launch, *flags(settings)])
    output = capsys.readouterr().out
    assert "do not compare" in output and "Best" not in output
