import base64
import csv
import re
import xml.dom.minidom

import pytest

import seqjax
from seqjax.cli.main import main
from seqjax.folder import SweepFolder
from seqjax.heads import HEADS


def test_a_sweep_resumes_widens_and_outlives_a_diverging_point(
    tiny, finished_run, snapshot, tmp_path
):
    rate = seqjax.load(finished_run).config.optim.learning_rate
    (first,) = seqjax.run("lm_rnn", tmp_path, tiny | {"sweep.optim.learning_rate": [0.02]})
    before = snapshot(tmp_path / "optim.learning_rate=0.02")
    rows = seqjax.run("lm_rnn", tmp_path, tiny | {"sweep.optim.learning_rate": [1e30, 0.02, rate]})
    assert [row["status"] for row in rows] == ["diverged", "finished", "finished"]
    assert rows[1] == first and snapshot(tmp_path / "optim.learning_rate=0.02") == before
    assert rows[2]["test/perplexity"] == seqjax.load(finished_run).result["test/perplexity"]

    before = snapshot(tmp_path)
    with pytest.raises(seqjax.InputError, match=r"model.cell is lstm there, not gru"):
        seqjax.run("lm_rnn", tmp_path, tiny | {"sweep.seed": [1], "model.cell": "gru"})
    with pytest.raises(seqjax.InputError, match="data's hash"):
        seqjax.run("lm_rnn", tmp_path, tiny | {"sweep.seed": [1], "data.train": __file__})
    with pytest.raises(seqjax.InputError, match="already holds a sweep"):
        seqjax.run("lm_rnn", tmp_path, tiny)
    assert snapshot(tmp_path) == before


def test_no_point_starts_if_a_later_one_is_unsound(tiny, tmp_path):
    with pytest.raises(seqjax.InputError, match="below the vocabulary's size"):
        settings = {"sweep.head.name": ["full", "adaptive"], "head.cutoffs": [5000]}
        seqjax.run("lm_rnn", tmp_path / "sweep", tiny | settings)
    assert not (tmp_path / "sweep").exists()


@pytest.mark.slow
def test_the_comparison_of_all_heads(tiny, tmp_path):
    seqjax.run("compare_softmax", tmp_path, tiny | {"train.steps": 400, "data.holdout": 0.1})
    with (tmp_path / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["regime"], row["head.name"]) for row in rows] == [
        (regime, head) for regime in ("steps", "time") for head in HEADS
    ]
    for row in rows[:7]:
        assert row["train/steps"] == "400"
        assert float(row["test/perplexity"]) < 0.5 * float(row["test/unigram_perplexity"])
    folder = SweepFolder(tmp_path)
    assert len({folder.point(row["folder"]).config().train.seconds for row in rows[7:]}) == 1

    page = folder.report.read_text("utf-8")
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    figures = [base64.b64decode(text) for text in re.findall(r'src="data:[^,]*,([^"]*)', page)]
    assert len(figures) == 6 and "Bengio and Senécal" in figures[-1].decode()
    assert all(xml.dom.minidom.parseString(svg).documentElement.tagName == "svg" for svg in figures)


@pytest.mark.slow
def test_a_time_budget_alone_gives_the_steps_of_the_slowest(tiny, tmp_path):
    settings = {"train.steps": None, "train.seconds": 0.1, "sweep.head.name": ["class", "huffman"]}
    rows = seqjax.run("compare_softmax", tmp_path, tiny | {"data.holdout": 0.1} | settings)
    assert [row["regime"] for row in rows] == ["time", "time", "steps", "steps"]
    assert (
        rows[2]["train/steps"] == rows[3]["train/steps"] == min(r["train/steps"] for r in rows[:2])
    )


@pytest.mark.slow
def test_a_longer_comparison_starts_afresh_so_that_new_heads_meet_equals(tiny, tmp_path):
    settings = tiny | {"data.holdout": 0.1, "compare.regimes": ["steps"]}
    seqjax.run("compare_softmax", tmp_path, settings | {"head.name": "huffman"})
    longer = {"sweep.head.name": ["huffman", "class"], "train.steps": 90}
    rows = seqjax.run("compare_softmax", tmp_path, settings | longer)
    assert [row["train/resumed_from_step"] for row in rows] == [0, 0]
    assert (tmp_path / "head.name=huffman,regime=steps,train.steps=60/result.json").exists()


def test_a_new_axis_keeps_the_finished_points_and_a_dry_run_agrees(tiny, flags, tmp_path, capsys):
    settings = tiny | {"train.steps": 2}
    seqjax.run("lm_rnn", tmp_path, settings | {"sweep.seed": [0, 1]})

    def statuses(*more, steps=2):
        launch = ["--config=lm_rnn", f"--workdir={tmp_path}", "--sweep.seed=0,1", "--dry-run"]
        main([*launch, *flags(settings | {"train.steps": steps}), *more])
        return sorted(line.split()[0] for line in capsys.readouterr().out.splitlines())

    assert statuses("--sweep.model.dropout=0,0.1") == ["finished", "finished", "new", "new"]
    assert statuses(steps=4) == ["continues"] * 2
    with pytest.raises(SystemExit):
        statuses("--config.model.cell=gru")
