"""An experiment's `accelerator_defaults`. The accelerator is simulated on the CPU."""

import copy
import logging
import shlex
import subprocess
import sys

import pytest

import seqjax
from seqjax import devices, launcher, plan
from seqjax.cli.overrides import split_overrides
from seqjax.config import flatten
from seqjax.folder import RunFolder, SweepFolder
from seqjax.sizing import SizeSelector

EXPERIMENT = """
import seqjax

def get_config():
    config = seqjax.defaults()
    config.data.train = {text_file!r}
    config.model.hidden_size = 8
    config.train.batch_size = 4
    config.train.seq_len = 4
    config.train.epochs = 0.005
    config.eval.sample_tokens = 0
    config.compare.learning_rates = {{"full": 0.02}}
    config.accelerator_defaults = {{
        "train.batch_size": 16, "train.steps": 3, "compare.learning_rates.full": 0.005,
    }}
    return config
"""
KEYS = ("train.batch_size", "train.steps", "train.epochs", "optim.learning_rate")
CPU_VALUES, ACCELERATOR_VALUES = (4, None, 0.005, 0.02), (16, 3, None, 0.005)


@pytest.fixture
def experiment_file(text_file, tmp_path):
    path = tmp_path / "sized.py"
    path.write_text(EXPERIMENT.format(text_file=str(text_file)))
    return path


@pytest.fixture
def set_accelerator(monkeypatch):
    return lambda present: monkeypatch.setattr(devices, "trains_on_accelerator", lambda _: present)


def get_values(config):
    return tuple(flatten(config)[key] for key in KEYS)


def select_configs(config, overrides=None, on_accelerator=True):
    selector = SizeSelector(plan.make_plan(config, overrides or {}))
    return [point.config for point in selector.select(on_accelerator, lambda _: None).points]


def select_values(*arguments, **keywords):
    return get_values(select_configs(*arguments, **keywords)[0])


def test_device_type_selects_values(experiment_file):
    config = seqjax.experiment(experiment_file)
    assert select_values(config) == select_values(copy.deepcopy(config)) == ACCELERATOR_VALUES
    assert select_values(config, on_accelerator=False) == CPU_VALUES
    assert "batch_size" in repr(config) and '"batch_size": 4' in config.to_json()


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"train.batch_size": "4"}, (4, 3, None, 0.005)),
        ({"sweep.train.batch_size": [2, 8]}, (2, 3, None, 0.005)),
        ({"train.seconds": 1}, (16, None, None, 0.005)),
        ({"sweep.train.epochs": [2, 3]}, (16, None, 2, 0.005)),
        ({"compare.learning_rates.full": 0.02}, (16, 3, None, 0.02)),
        ({"optim.learning_rate": 0.1}, (16, 3, None, 0.1)),
    ],
)
def test_override_replaces_accelerator_default(experiment_file, overrides, expected):
    assert select_values(seqjax.experiment(experiment_file), overrides) == expected


@pytest.mark.parametrize("is_derived_file", [False, True])
@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("pass", ACCELERATOR_VALUES),
        ("config.train.batch_size = 8", (8, 3, None, 0.005)),
        ("config.train.batch_size = 4", (4, 3, None, 0.005)),
        ("config.train.epochs = 2", (16, None, 2, 0.005)),
        ("config.compare.learning_rates = {'full': 0.02}", (16, 3, None, 0.02)),
        ("config.accelerator_defaults = {}", CPU_VALUES),
        (
            "config.train.batch_size = 8; config.accelerator_defaults['train.batch_size'] = 32",
            (32, 3, None, 0.005),
        ),
        (
            "config.train.epochs = 2; config.accelerator_defaults['train.steps'] = 9",
            (16, 9, None, 0.005),
        ),
    ],
)
def test_assignment_replaces_accelerator_default(
    experiment_file, statement, expected, is_derived_file
):
    lines = [f"config = seqjax.experiment({str(experiment_file)!r})", statement, "return config"]
    source = "import seqjax\ndef get_config():\n" + "".join(f"    {line}\n" for line in lines)
    derived_file, names = experiment_file.with_name("derived.py"), {}
    derived_file.write_text(source)
    exec(source, names)
    config = seqjax.experiment(derived_file) if is_derived_file else names["get_config"]()
    assert select_values(config) == expected


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"train.batchsize": 2}, "did you mean train.batch_size"),
        ({"launch.devices": 2}, "launch.devices belongs to the launch"),
        ({"train.batch": 2}, "unknown config key train.batch"),
        ({"train.batch_size": 0}, "train.batch_size cannot be 0"),
        (["train.batch_size"], "must be a dict"),
    ],
)
def test_invalid_declaration_is_rejected_on_any_device(declaration, message):
    config = seqjax.experiment("lm_rnn")
    config.accelerator_defaults = declaration
    with pytest.raises(seqjax.InputError, match=f"accelerator_defaults.*{message}"):
        plan.make_plan(config, {})


def test_override_may_be_valid_only_on_accelerator(experiment_file):
    config, overrides = seqjax.experiment(experiment_file), {"train.micro_batches": 8}
    assert select_values(config, overrides) == ACCELERATOR_VALUES
    with pytest.raises(seqjax.InputError, match=r"multiple of train\.micro_batches"):
        select_values(config, overrides, on_accelerator=False)


def test_config_error_precedes_jax_import():
    code = """
import seqjax, sys
try:
    seqjax.run("compare_softmax", overrides={"model.num_heads": 2})
except seqjax.InputError as error:
    print(error, "jax" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.strip() == "model.num_heads has no effect with model.name=rnn False"


@pytest.mark.parametrize(("gpu_count", "expected"), [(0, False), (2, True)])
def test_slurm_gpus_determine_device_type(gpu_count, expected):
    overrides = {"launch.on": "slurm", "slurm.gpus": gpu_count, "launch.kernels": "gpu"}
    options = plan.make_plan(seqjax.experiment("lm_rnn"), overrides).options
    assert devices.trains_on_accelerator(options) is expected


@pytest.mark.usefixtures("quick_compiles")
@pytest.mark.parametrize("starts_on_accelerator", [False, True])
def test_run_resumes_with_recorded_sizes(
    experiment_file, set_accelerator, starts_on_accelerator, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("seqjax"), "propagate", True)
    caplog.set_level(logging.INFO, "seqjax")
    set_accelerator(starts_on_accelerator)
    first = seqjax.run(experiment_file)
    (directory,) = map(RunFolder, (tmp_path / "runs").iterdir())
    expected = ACCELERATOR_VALUES if starts_on_accelerator else CPU_VALUES
    assert get_values(directory.config()) == expected
    device_type = "Accelerator" if starts_on_accelerator else "CPU"
    summary = f"{device_type} defaults: train.batch_size={expected[0]}"
    assert summary in caplog.text and summary in directory.report.read_text("utf-8")

    set_accelerator(not starts_on_accelerator)
    experiment_file.write_text(experiment_file.read_text().replace(": 16", ": 32"))
    statuses = launcher.dry_run(plan.make_plan(seqjax.experiment(experiment_file), {}), None)
    assert list(statuses.values()) == ["finished"]
    assert seqjax.run(experiment_file) == first
    extended = seqjax.run(experiment_file, overrides={"train.steps": 5})
    assert extended["train/resumed_from_step"] == first["train/steps"]
    with pytest.raises(seqjax.InputError, match=rf"train\.batch_size is {expected[0]} there"):
        seqjax.run(experiment_file, directory.path, {"train.batch_size": 2})


@pytest.mark.usefixtures("quick_compiles")
@pytest.mark.parametrize("has_record", [False, True])
def test_sweep_widens_with_recorded_sizes(experiment_file, set_accelerator, has_record, tmp_path):
    directory = SweepFolder(tmp_path / "sweep")
    set_accelerator(has_record)
    (first,) = seqjax.run(experiment_file, directory.path, {"sweep.seed": [0]})
    if not has_record:
        directory.sizes_file.unlink()
    set_accelerator(not has_record)
    rows = seqjax.run(experiment_file, directory.path, {"sweep.seed": [0, 1]})
    expected = ACCELERATOR_VALUES if has_record else CPU_VALUES
    assert rows[0] == first and get_values(directory.point("seed=1").config()) == expected


@pytest.mark.usefixtures("quick_compiles")
def test_small_corpus_falls_back_to_cpu_values(set_accelerator, text_file, tmp_path):
    set_accelerator(True)
    overrides = {"data.train": text_file, "head.name": "huffman", "train.steps": 1}
    (row,) = seqjax.run("compare_softmax", tmp_path, overrides | {"compare.regimes": ["steps"]})
    record = SweepFolder(tmp_path).read_size_record()
    assert row["status"] == "finished" and not record.uses_accelerator_defaults
    assert record.values["train.batch_size"] == 32 and "too short" in record.fallback_reason


@pytest.mark.parametrize("name", ["compare_softmax", "lm_rnn"])
@pytest.mark.parametrize("on_accelerator", [False, True])
def test_printed_command_is_independent_of_device(name, on_accelerator, monkeypatch):
    def load_experiment(name):
        config = seqjax.experiment(name)
        if name == "lm_rnn":
            config.accelerator_defaults = {"model.embed_size": 64, "train.steps": 7}
        return config

    monkeypatch.setattr(plan, "_load_shipped_experiment", load_experiment)
    config = select_configs(load_experiment(name), on_accelerator=on_accelerator)[-1]
    overrides, _ = split_overrides(shlex.split(plan.command_for(config))[1:])
    assert select_configs(load_experiment("lm_rnn"), overrides, not on_accelerator) == [config]
