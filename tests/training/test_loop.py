import json
import shutil
import signal
import subprocess
import time

import jax
import numpy as np
import pytest

import seqjax
from seqjax.folder import RunFolder
from seqjax.tasks.language_modelling import LanguageModelling


def log_without_times(folder):
    return [row | {"train/seconds": None} for row in RunFolder(folder).metrics()]


def saved_steps(folder):
    return sorted(int(path.name) for path in folder.glob("checkpoints/*") if path.name.isdigit())


def stop_after_a_new_checkpoint(command, folder, number):
    before = saved_steps(folder)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while max(saved_steps(folder), default=0) <= max(before, default=0):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            time.sleep(0.05)
            process.send_signal(number)
            return process.communicate(timeout=120)[1], process.returncode
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("batching", "signals"),
    [("sequential", [signal.SIGKILL, signal.SIGTERM]), ("random", [signal.SIGINT])],
)
def test_a_stopped_run_resumes_to_the_same_bits(batching, signals, tiny, command, tmp_path):
    settings = tiny | {
        "train.steps": 6000,
        "train.batching": batching,
        "train.eval_every": 250,
        "train.log_every": 7,
        "head.name": "importance",
        "head.num_samples": 8,
        "model.dropout": 0.2,
    }
    straight, stopped = tmp_path / "straight", tmp_path / "stopped"
    expected = seqjax.run("lm_rnn", straight, settings)
    launch = command(stopped, settings | {"train.checkpoint_seconds": 0.05})
    for number in signals:
        message, status = stop_after_a_new_checkpoint(launch, stopped, number)
        if number == signal.SIGKILL:
            assert status == -number
        else:
            assert status == 128 + number and "Traceback" not in message
            assert f"saved at step {saved_steps(stopped)[-1]:,}" in message

    result = seqjax.run("lm_rnn", stopped, settings)
    assert 0 < result["train/resumed_from_step"] < 6000
    assert result["test/perplexity"] == expected["test/perplexity"]
    assert log_without_times(stopped) == log_without_times(straight)
    jax.tree.map(
        np.testing.assert_array_equal, seqjax.load(stopped).params, seqjax.load(straight).params
    )


def test_a_finished_run_is_only_read_again(finished_run, tiny, snapshot, tmp_path):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    before = snapshot(folder)
    assert seqjax.run("lm_rnn", folder, tiny) == json.loads(before[folder / "result.json"])
    assert snapshot(folder) == before
    assert any(folder.glob("tensorboard/events.*"))


def test_a_longer_budget_continues_a_moved_run(finished_run, tiny, tmp_path):
    folder = RunFolder(shutil.copytree(finished_run, tmp_path / "moved"))
    short = folder.result()
    result = seqjax.run("lm_rnn", folder.path, tiny | {"train.steps": 300})
    assert (result["train/resumed_from_step"], result["train/steps"]) == (60, 300)
    assert result["valid/perplexity"] < short["valid/perplexity"]
    assert folder.provenance()["extended_from"] == [{"train.steps": 60, "result": short}]


def test_a_time_budget_ends_the_run_and_its_schedule(tiny, tmp_path):
    settings = tiny | {"train.steps": None, "train.seconds": 1, "train.log_every": 1}
    result = seqjax.run("lm_rnn", tmp_path, settings)
    assert result["train/seconds"] >= 1
    rates = [row.get("train/learning_rate") for row in RunFolder(tmp_path).metrics()]
    rates = [rate for rate in rates if rate is not None]
    assert len(rates) == result["train/steps"] and rates[-1] < rates[0] / 2


def test_early_stopping_keeps_the_best_parameters(tiny, tmp_path):
    valid = tmp_path / "valid.txt"
    valid.write_text(" ".join(f"w{word}" for word in range(40)) + "\n")  # Not as in training.
    settings = {"data.valid": str(valid), "train.steps": 5000, "train.eval_every": 20}
    result = seqjax.run("lm_rnn", tmp_path / "run", tiny | settings | {"train.patience": 3})
    assert result["train/stopped_early"]
    assert result["train/steps"] == result["train/best_step"] + 3 * 20
    curve = [row.get("valid/perplexity", np.inf) for row in RunFolder(tmp_path / "run").metrics()]
    loaded = seqjax.load(tmp_path / "run").evaluate(valid)["perplexity"]
    assert loaded == result["valid/perplexity"] == pytest.approx(min(curve))


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(
    finished_run, tiny, snapshot, tmp_path, monkeypatch
):
    healthy = LanguageModelling.batches

    def poisoned(task, steps, seed):
        batches = healthy(task, steps, seed)
        batches.weights[steps == 64] = np.nan
        return batches

    monkeypatch.setattr(LanguageModelling, "batches", poisoned)
    folder = shutil.copytree(finished_run, tmp_path / "run")
    before = snapshot(folder / "checkpoints")
    with pytest.raises(
        seqjax.Diverged, match=r"not finite at step 65 .*checkpoint of step 60 is kept"
    ):
        seqjax.run("lm_rnn", folder, tiny | {"train.steps": 1000})
    assert snapshot(folder / "checkpoints") == before
    assert seqjax.load(folder).result["status"] == "diverged"
