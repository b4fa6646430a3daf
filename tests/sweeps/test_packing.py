import signal

import numpy as np
import pytest

import seqjax
from seqjax.cli.main import main
from seqjax.errors import Interrupted
from seqjax.folder import RunFolder
from seqjax.sweeps import packing
from seqjax.tasks.language_modelling import LanguageModelling
from seqjax.training import engine

pytestmark = pytest.mark.usefixtures("quick_compiles")

TRACED = "sweep.seed+optim.learning_rate+model.dropout+optim.weight_decay+optim.clip_norm"
ROWS = [(0, 0.006, 0, 0, 0.25), (1, 1e30, 0, 0, 0), (2, 0.01, 0.2, 0.1, 0)]


@pytest.mark.parametrize(
    "head", ["nce", *(pytest.param(name, marks=pytest.mark.slow) for name in ("adaptive", "class"))]
)
def test_packed_points_equal_their_solo_runs_beside_one_that_diverges(head, tiny, losses, tmp_path):
    settings = tiny | {"head.name": head, TRACED: ROWS}
    packed = seqjax.run("lm_rnn", tmp_path / "packed", settings | {"launch.pack": 3})
    compiled = engine._compile.cache_info().misses
    solo = seqjax.run("lm_rnn", tmp_path / "solo", settings)
    assert engine._compile.cache_info().misses == compiled + 1
    assert [row["status"] for row in packed] == ["finished", "diverged", "finished"]
    for a, b in zip(packed[::2], solo[::2], strict=True):
        assert (a["train/pack_size"], b["train/pack_size"]) == (3, 1)
        assert a["test/perplexity"] == pytest.approx(b["test/perplexity"], rel=1e-5)
        logs = (losses(tmp_path / way / a["folder"]) for way in ("packed", "solo"))
        np.testing.assert_allclose(*logs, rtol=1e-5)


def test_a_pack_resumes_even_from_different_steps(tiny, finished_run, tmp_path, monkeypatch):
    healthy = LanguageModelling.batches

    def interrupting(task, steps, seed):
        if steps[0] >= 18:
            signal.raise_signal(signal.SIGTERM)
        return healthy(task, steps, seed)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(LanguageModelling, "batches", interrupting)
        seqjax.run("lm_rnn", tmp_path, tiny | {"sweep.seed": [1, 0], "launch.pack": 2})
    stopped = RunFolder(tmp_path / "seed=0").latest_step()
    rows = seqjax.run("lm_rnn", tmp_path, tiny | {"sweep.seed": [1, 2, 0], "launch.pack": 3})
    assert [row["train/resumed_from_step"] for row in rows] == [stopped, 0, stopped] != [0, 0, 0]
    expected = RunFolder(finished_run).result()["test/perplexity"]
    assert rows[2]["test/perplexity"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("pack_seconds", "free", "size"), [(2.0, 10**6, 4), (8.0, 10**6, 1), (1.0, 600, 2)]
)
def test_points_are_packed_where_that_is_faster_and_fits(
    pack_seconds, free, size, tiny, tmp_path, monkeypatch
):
    real_trial = packing._trial

    def trial(task, configs, setup):
        assert min(real_trial(task, configs, setup)) > 0
        return (pack_seconds if setup.width > 1 else 1.0), 100

    monkeypatch.setattr(packing, "_trial", trial)
    monkeypatch.setattr(packing.devices, "free_memory", lambda: free)
    rows = seqjax.run("lm_rnn", tmp_path, tiny | {"sweep.seed": range(4)})
    assert [row["train/pack_size"] for row in rows] == [size] * 4


def test_a_point_that_fails_is_marked_and_tried_again(tiny, flags, tmp_path, monkeypatch, capsys):
    healthy = LanguageModelling.batches

    def failing(task, steps, seed):
        if seed == 1:
            raise MemoryError("no room")
        return healthy(task, steps, seed)

    arguments = ["--config=lm_rnn", f"--workdir={tmp_path}", "--sweep.seed=1,2", *flags(tiny)]
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="1"):
        patch.setattr(LanguageModelling, "batches", failing)
        main([*arguments, "--config.launch.pack=2"])
    assert "seed=1 failed: MemoryError: no room" in capsys.readouterr().err
    assert "MemoryError: no room" in (tmp_path / "results.csv").read_text()
    main([*arguments, "--dry-run"])
    assert capsys.readouterr().out.split()[::2] == ["failed", "finished"]
    main(arguments)
    assert RunFolder(tmp_path / "seed=1").result()["status"] == "finished"
