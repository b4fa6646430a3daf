import shlex

import pytest

import seqjax
from seqjax.cli.main import main
from seqjax.folder import RunFolder

SPACE = {"search.method": "optuna", "sweep.optim.learning_rate": "loguniform(1e-5,0.1)"}


@pytest.mark.slow
def test_optuna_prunes_and_a_resumed_search_equals_a_straight_one(tiny, snapshot, tmp_path):
    pytest.importorskip("optuna")

    def search(name, trials):
        rows = seqjax.run("lm_rnn", tmp_path / name, tiny | SPACE | {"search.trials": trials})
        return [(row["folder"], row["status"], row["train/steps"]) for row in rows]

    straight, start = search("straight", 10), search("resumed", 7)
    before = snapshot(tmp_path / "resumed" / start[6][0])
    assert search("resumed", 10) == straight and start == straight[: len(start)]
    assert snapshot(tmp_path / "resumed" / start[6][0]) == before
    assert {(status, steps < 60) for _, status, steps in straight} == {
        ("finished", False),
        ("pruned", True),
    }


def test_the_report_gives_a_command_that_makes_the_best_point_again(tiny, flags, tmp_path, capsys):
    axes = ["--sweep.optim.learning_rate=0.0001,0.02", "--sweep.seed=0,1"]
    main(["--config=lm_rnn", f"--workdir={tmp_path}/sweep", *flags(tiny), *axes])
    (command,) = [x[6:] for x in capsys.readouterr().out.splitlines() if x.startswith("Best: ")]
    page = (tmp_path / "sweep/report.html").read_text("utf-8")
    assert command in page and "The effect of each setting" in page and "mean of 2 seeds" in page

    main([*shlex.split(command)[1:], f"--workdir={tmp_path}/again"])
    again, best = RunFolder(tmp_path / "again"), "sweep/optim.learning_rate=0.02,seed=0"
    assert again.config() == RunFolder(tmp_path / best).config()

    capsys.readouterr()
    main(["report", f"{tmp_path}/sweep", f"{tmp_path}/again", f"--out={tmp_path}/both.html"])
    assert "run=" in capsys.readouterr().out  # The same settings twice are not taken for seeds.
    assert "optim.learning_rate=0.0001" in (tmp_path / "both.html").read_text("utf-8")
    with pytest.raises(SystemExit):
        main(["report", f"{tmp_path}/again", f"--out={again.result_file}"])
    assert again.result()["status"] == "finished"
