"""The config keys `launch.kernels` and `model.attention_dropout`."""

import pytest

import seqjax
from seqjax import kernels, schema
from seqjax.folder import RunFolder, SweepFolder
from seqjax.plan import command_for, make_plan
from seqjax.runner import Job
from seqjax.sweeps import slurm
from seqjax.sweeps.dispatch import Sweep
from seqjax.sweeps.grid import expand
from seqjax.sweeps.local import LocalRunner
from seqjax.sweeps.packing import sharing_a_program
from seqjax.tasks.registry import Tasks


def expand_configs(experiment, overrides):
    return [point.config for point in expand(make_plan(seqjax.experiment(experiment), overrides))]


@pytest.fixture
def selected_implementations(monkeypatch):
    """Replaces training by a record of the implementation that it would trace."""
    selected = []

    def record_implementation(*_):
        selected.append(kernels.resolve_implementation())
        raise StopIteration

    monkeypatch.setattr(LocalRunner, "__call__", record_implementation)
    return selected


def test_launch_selects_kernels_until_it_returns(tiny, tmp_path, selected_implementations):
    with pytest.raises(StopIteration):
        seqjax.run("lm_rnn", tmp_path, tiny | {"launch.kernels": "reference"})
    assert selected_implementations == ["reference"]
    assert kernels.resolve_implementation() != "reference"


def test_slurm_job_selects_kernels(selected_implementations, monkeypatch):
    monkeypatch.setattr(slurm.logging.getLogger("seqjax"), "handlers", [])
    with pytest.raises(StopIteration):
        slurm._Work([], schema.Launch(kernels="reference"))()
    assert selected_implementations == ["reference"]


@pytest.mark.parametrize(
    ("experiment", "key", "value"),
    [
        ("lm_ngram", "launch.kernels", "gpu"),
        ("tag_hmm", "launch.kernels", "gpu"),
        ("lm_rnn", "model.attention_dropout", 0.1),
        ("translate_rnn", "model.attention_dropout", 0.1),
    ],
)
def test_ineffective_key_is_rejected(experiment, key, value):
    with pytest.raises(seqjax.InputError, match=f"{key} has no effect with model.name="):
        expand_configs(experiment, {key: value})


@pytest.mark.parametrize("experiment", ["lm_transformer", "translate_transformer", "bert_pretrain"])
def test_attention_dropout_defaults_to_dropout(experiment):
    (default,) = expand_configs(experiment, {"model.dropout": 0.3})
    (explicit,) = expand_configs(experiment, {"model.dropout": 0.3, "model.attention_dropout": 0})
    assert (default.model.attention_dropout, explicit.model.attention_dropout) == (0.3, 0.0)
    assert "attention_dropout" not in command_for(default)
    assert "--config.model.attention_dropout=0" in command_for(explicit).split()


def test_attention_dropout_values_share_compiled_function(tiny, tmp_path):
    configs = expand_configs("lm_transformer", tiny | {"sweep.model.attention_dropout": [0, 0.2]})
    jobs = [Job(config, RunFolder(tmp_path), "") for config in configs]
    assert sharing_a_program(jobs, Tasks()) == [jobs]


def test_sweep_accepts_another_dropout_value(tiny, tmp_path):
    directory = SweepFolder(tmp_path)
    for dropout in (0.1, 0.2):
        overrides = tiny | {"sweep.model.dropout": [dropout]}
        plan = make_plan(seqjax.experiment("lm_transformer"), overrides)
        directory.write_manifest(Sweep(plan, expand(plan), Tasks(), directory, print).manifest)
    assert "model.attention_dropout" not in directory.manifest()["fixed"]
