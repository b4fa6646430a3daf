import json
import math
import shutil

import numpy as np
import pytest

import seqjax
from seqjax.cli.main import main
from seqjax.folder import RunFolder
from seqjax.models.ngram import estimate
from seqjax.tasks.proposal import propose
from seqjax.trained.mixture import fit_weights


@pytest.fixture(scope="module")
def splits(text_file, tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("splits"), text_file.read_text().splitlines(True)
    for split, part in {"train": lines[:500], "valid": lines[500:550], "test": lines[550:]}.items():
        (folder / split).write_text("".join(part))
    return {f"data.{split}": str(folder / split) for split in ("train", "valid", "test")}


@pytest.fixture(scope="module")
def runs(splits, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    seqjax.run("lm_ngram", folder / "ngram", splits | {"model.order": 3})
    small = tiny | splits | {"train.steps": 400, "model.num_layers": 1, "eval.sample_tokens": 5}
    seqjax.run("lm_transformer", folder / "gpt", small | {"optim.learning_rate": 0.01})
    return folder


@pytest.fixture
def output(capsys):
    def run(*arguments):
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", ["ngram", "gpt"])
def test_eval_repeats_the_result_and_lines_are_scored_by_themselves(name, runs, splits, output):
    result, model = RunFolder(runs / name).result(), seqjax.load(runs / name)
    metrics = json.loads(output("eval", runs / name, "--data", splits["data.test"]))
    assert metrics["perplexity"] == result["test/perplexity"] < 0.4 * metrics["unigram_perplexity"]
    with open(splits["data.test"]) as file:
        text = file.read()
    bits = metrics["tokens"] * math.log2(metrics["perplexity"])
    assert result["test/bits_per_character"] == pytest.approx(bits / len(text))
    rows = output("eval", runs / name, "--data", splits["data.test"], "--lines").splitlines()
    alone = sum(x for _, x in model.score(text.splitlines()[7]))
    assert len(rows) == 50 and json.loads(rows[7])["log_prob"] == pytest.approx(alone, rel=1e-5)
    assert [row["tokens"] for row in model.score_lines(["", "w1 nonsense"])] == [1, 3]


@pytest.mark.parametrize("name", ["ngram", "gpt"])
def test_any_prompt_is_continued(name, runs, output):
    model, prompts = seqjax.load(runs / name), ["", "w1 unheard", "w2 w3 " * 30 + "w4"]
    for prompt, text in zip(prompts, model.generate(prompts, 12), strict=True):
        new = text.removeprefix(prompt).replace("\n", " <eos> ").split()
        assert text.startswith(prompt) and len(new) == 12
    assert model.generate(seed=1) == model.generate(seed=1) != model.generate(seed=2)
    lines = output("generate", runs / name, "--prompt=w1", "--one-line", "--count=3", "--top-k=2")
    assert [line.split()[0] for line in lines.splitlines()] == ["w1"] * 3


def test_a_mixture_beats_its_parts_on_the_text_that_it_is_fitted_on(runs, splits, output):
    both = runs / "ngram", runs / "gpt"
    mixed = json.loads(output("eval", *both, "--data", splits["data.valid"]))
    assert mixed["perplexity"] < min(RunFolder(run).result()["valid/perplexity"] for run in both)
    assert sum(mixed["weights"]) == pytest.approx(1)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(fit_weights(np.log([[1, 1, 1, 0], [0, 0, 0, 1]])), [0.75, 0.25])


def test_an_exported_arpa_file_scores_as_its_run_and_reports_show_their_exhibits(
    runs, splits, output, tmp_path
):
    moved = shutil.copytree(runs / "ngram", tmp_path / "moved")
    output("export", moved, "--out", tmp_path / "model.arpa.gz")
    metrics = json.loads(output("eval", tmp_path / "model.arpa.gz", "--data", splits["data.test"]))
    assert metrics["loss"] == pytest.approx(RunFolder(moved).result()["test/loss"], rel=1e-5)
    assert "Zipf" in (moved / "report.html").read_text()
    assert sum("sample" in row for row in RunFolder(runs / "gpt").metrics()) == 10
    assert "<h2>Samples" in (runs / "gpt/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("generate gpt --top-p=0", "top-p must be above 0"),
        ("eval gpt --data=x --stride=9", "stride must be from 1 to train.seq_len"),
        ("eval ngram --data=x --stride=2", "holds no Transformer"),
        ("export gpt --out=x.vec", "no format to export"),
        ("export ngram --out=x.vec", "end x.vec in .arpa"),
        ("vectors gpt similar w1", "no model of word vectors"),
    ],
)
def test_mistakes_get_a_message(arguments, message, runs, capsys, monkeypatch):
    monkeypatch.chdir(runs)
    with pytest.raises(SystemExit):
        main(arguments.split())
    assert message in capsys.readouterr().err


def test_smoothings_are_swept_and_a_tiny_corpus_says_what_was_done(tmp_path, output):
    (tmp_path / "t.txt").write_text("a b a\nb a\n" * 20)
    sweep = "--sweep.model.smoothing=kneser_ney,interpolation,add_k,stupid_backoff"
    table = output(
        "--config=lm_ngram",
        f"--config.data.train={tmp_path}/t.txt",
        sweep,
        f"--workdir={tmp_path}/r",
    )
    assert "discounts cannot be estimated" in table
    assert (
        "test/perplexity" not in RunFolder(tmp_path / "r/model.smoothing=stupid_backoff").result()
    )
    with pytest.raises(seqjax.InputError, match="cannot be mixed"):
        seqjax.mix(list(tmp_path.glob("r/model*")), tmp_path / "t.txt")


@pytest.mark.slow
def test_an_ngram_proposal_reports_its_own_chances_and_trains_a_bpe_model(tiny, tmp_path):
    rng = np.random.default_rng(0)
    ids = rng.integers(6, size=(2, 200))
    model = estimate(ids.ravel(), 6, 3)
    noise = propose(model, ids[:, :-1], ids[:, 1:], 4, rng)
    for at in range(1, 20):
        (log_q,) = model.log_probs(ids[1:, at - 1 : at + 1])
        np.testing.assert_allclose(noise.log_q[1, at], log_q[noise.ids[1, at]], rtol=1e-5)
        np.testing.assert_allclose(noise.target_log_q[1, at], log_q[ids[1, at + 1]], rtol=1e-5)

    settings = {"head.name": "importance", "head.noise": "ngram", "data.tokenizer": "bpe"}
    result = seqjax.run("lm_feedforward", tmp_path / "run", tiny | settings | {"train.steps": 900})
    assert result["test/perplexity"] < 0.6 * result["test/unigram_perplexity"]
    moved = seqjax.load(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert moved.generate("w1 😀", 5).startswith("w1 😀")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tiny_shakespeare/input.txt.xz", "zh_novels/sanguoyanyi.txt.xz"])
def test_character_models_train_and_generate(name, real_data, tmp_path):
    settings = {"data.tokenizer": "char", "data.holdout": 0.005, "model.hidden_size": 32}
    settings |= {"data.train": real_data / name, "train.steps": 200, "head.name": "adaptive"}
    result = seqjax.run("lm_rnn", tmp_path, settings | {"optim.learning_rate": 0.03})
    assert result["test/perplexity"] < 0.7 * result["test/unigram_perplexity"]
    assert result["test/bits_per_character"] == pytest.approx(
        math.log2(result["test/perplexity"]), rel=0.01
    )
    assert len(seqjax.load(tmp_path).generate("A", 40, top_k=20).replace("<unk>", "?")) == 41
