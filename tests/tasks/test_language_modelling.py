import shutil

import numpy as np
import pytest

import seqjax
from seqjax.data.batches import Batch


def test_perplexity_is_that_of_one_pass_over_every_token(finished_run, text_file, tmp_path):
    model = seqjax.load(finished_run)
    text = "".join(text_file.read_text().splitlines(keepends=True)[:20]) + "unheard of\n"
    (tmp_path / "part.txt").write_text(text)
    tokens = text.replace("\n", " <eos> ").split()
    ids = model.vocabulary.encode(["<eos>", *tokens])

    def distributions(module):
        batch = Batch(ids[None, :-1], None, None, True)
        return module.head.log_probs(module.hidden(batch, module.initial_state(1))[0][0])

    log_probs = model.module.apply({"params": model.params}, method=distributions)
    expected = np.asarray(log_probs)[np.arange(len(tokens)), ids[1:]]
    metrics = model.evaluate(tmp_path / "part.txt")
    assert metrics["tokens"] == len(tokens) > 2 * 64
    assert metrics["perplexity"] == pytest.approx(np.exp(-expected.mean()), rel=1e-5)
    assert metrics["unknown_rate"] == 2 / len(tokens)
    assert sum(v for k, v in metrics.items() if k.startswith("band/") and "tokens" in k) == len(
        tokens
    )
    words, scores = zip(*model.score(text), strict=True)
    assert list(words) == [*tokens[:-3], "<unk>", "<unk>", "<eos>"]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"model.cell": "rnn", "optim.name": "adagrad", "model.tie_weights": True},
        {"model.cell": "gru", "model.num_layers": 2, "model.residual": True, "model.dropout": 0.1},
        {"optim.name": "sgd", "head.name": "nce", "head.share_noise": False},
        {"data.tokenizer": "char", "head.name": "adaptive", "optim.weight_decay": 0.01},
    ],
    ids=str,
)
def test_models_learn(settings, tiny, tmp_path):
    result = seqjax.run("lm_rnn", tmp_path, tiny | {"train.steps": 600} | settings)
    assert result["test/perplexity"] < 0.6 * result["test/unigram_perplexity"]


@pytest.mark.slow
def test_a_run_with_word_paths_loads_without_its_files(tiny, text_file, tmp_path):
    paths = tmp_path / "paths.txt"
    paths.write_text("".join(f"{word % 6:03b}\tw{word}\t1\n" for word in range(30)))
    settings = {"head.name": "class", "head.paths": str(paths), "data.test": str(text_file)}
    result = seqjax.run("lm_rnn", tmp_path / "run", tiny | settings)
    paths.unlink()
    model = seqjax.load(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert model.evaluate(text_file)["perplexity"] == result["test/perplexity"]


@pytest.mark.slow
def test_every_test_token_of_the_penn_treebank_is_scored(real_data, tmp_path):
    files = {
        f"data.{s}": str(real_data / f"ptb/ptb.{s}.txt.xz") for s in ("train", "valid", "test")
    }
    settings = {"train.steps": 1, "model.hidden_size": 8, "head.name": "huffman"}
    result = seqjax.run("lm_rnn", tmp_path, files | settings)
    assert (result["valid/tokens"], result["test/tokens"]) == (73_760, 82_430)
    assert result["test/perplexity"] == pytest.approx(result["test/unigram_perplexity"], rel=0.01)
