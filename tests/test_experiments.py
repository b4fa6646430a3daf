import shlex

import pytest

import seqjax
from seqjax.cli.overrides import split_overrides
from seqjax.heads import HEADS
from seqjax.plan import command_for, make_plan, shipped
from seqjax.sweeps.grid import expand


@pytest.mark.parametrize("name", shipped())
def test_each_experiment_is_valid_and_its_printed_command_makes_it_again(name):
    config = expand(make_plan(seqjax.experiment(name), {}))[-1].config
    overrides, (flag,) = split_overrides(shlex.split(command_for(config))[1:])
    (again,) = expand(make_plan(seqjax.experiment(flag.removeprefix("--config=")), overrides))
    assert again.config == config


def test_grave_text8_requires_corpus(tmp_path):
    with pytest.raises(seqjax.InputError, match=r"no default corpus.*--config\.data\.train=FILE"):
        seqjax.run("papers/grave_text8", tmp_path)


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compiles")
def test_grave_text8_compares_all_heads_on_single_line(text_file, tmp_path):
    corpus_file = tmp_path / "text8"
    corpus_file.write_text(" " + " ".join(text_file.read_text().split()))
    overrides = {"data.train": corpus_file, "model.hidden_size": 16, "model.embed_size": 8}
    overrides |= {"train.batch_size": 8, "train.seq_len": 8}
    rows = seqjax.run("papers/grave_text8", tmp_path / "comparison", overrides)
    assert [row["head.name"] for row in rows] == list(HEADS)
    for row in rows:
        assert row["train/epochs"] == pytest.approx(5)
        assert row["test/perplexity"] < 0.7 * row["test/unigram_perplexity"]
