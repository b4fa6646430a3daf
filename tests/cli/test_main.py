import json
import shutil
import subprocess
import sys

import pytest

from seqjax.cli.main import main
from seqjax.cli.overrides import split_overrides
from seqjax.folder import RunFolder
from seqjax.plan import shipped


@pytest.fixture
def refused(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert stop.value.code and not output.out
        return output.err.splitlines()[-1]

    return run


def test_list_does_not_import_jax():
    code = (
        "import sys; from seqjax.cli.main import main; main(['list']); print('jax' in sys.modules)"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert [line.split()[0] for line in lines] == [*shipped(), "False"] and "lm_rnn" in shipped()


def test_overrides_take_tuples_and_a_space():
    flags = ["--sweep.head.cutoffs=(1,2),[3]", "--config.seed", "4", "--config.data.test=none"]
    expected = {"sweep.head.cutoffs": (("1", "2"), ("3",)), "seed": "4", "data.test": None}
    assert split_overrides([*flags, "--workdir", "x"]) == (expected, ["--workdir", "x"])


def test_a_config_file_runs_into_a_default_folder_and_eval_agrees(
    text_file, tiny, flags, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    test_file = shutil.copy(text_file, "<b>$x^$.txt")
    (tmp_path / "mine.py").write_text(
        "import seqjax\n"
        "def get_config():\n"
        "    config = seqjax.experiment('lm_rnn')\n"
        f"    config.sweep['data.test'] = [{test_file!r}]\n"
        "    return config\n"
    )
    main(["--config=mine.py", *flags(tiny)])
    (folder,) = tmp_path.glob("runs/mine-*/data.test=*")
    result = RunFolder(folder).result()
    assert f"{result['test/perplexity']:.1f}"[:-1] in capsys.readouterr().out
    page = (folder.parent / "report.html").read_text("utf-8")
    assert "&lt;b&gt;$x^$.txt" in page and test_file not in page

    main(["eval", str(folder), f"--data={test_file}"])
    assert json.loads(capsys.readouterr().out)["perplexity"] == result["test/perplexity"]
    main(["report", str(folder)])
    assert "Training loss" in (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no such file"), (b"", "is empty"), (b"a b c\n" * 9, "too short"), (b"\xe9t", "UTF-8")],
)
def test_a_bad_file_is_named_and_nothing_is_written(content, message, refused, tmp_path):
    if content is not None:
        (tmp_path / "a.txt").write_bytes(content)
    line = refused(
        "--config=lm_rnn", f"--config.data.train={tmp_path}/a.txt", f"--workdir={tmp_path}/r"
    )
    assert message in line and "a.txt" in line and not (tmp_path / "r").exists()


def test_a_folder_with_another_run_is_left_alone(
    finished_run, tiny, flags, refused, snapshot, text_file, tmp_path
):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    (tmp_path / "other.txt").write_text(text_file.read_text() + "w1\n")
    before, base = snapshot(folder), ["--config=lm_rnn", f"--workdir={folder}"]
    for change, message in [
        ({"seed": 1}, "seed is 0 there, not 1"),
        ({"train.steps": 10}, "can grow but not shrink"),
        ({"data.train": tmp_path / "other.txt"}, "with other data"),
    ]:
        assert message in refused(*base, *flags(tiny | change))
    assert snapshot(folder) == before
    with RunFolder(folder).locked():
        assert "in use by another launch" in refused(*base, *flags(tiny))


def test_other_mistakes(refused, tiny, flags, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "broken.py").write_text("def get_config():\n    return 1 / 0\n")
    assert "did you mean lm_rnn?" in refused("--config=lm_rn")
    assert "line 2: ZeroDivisionError" in refused(f"--config={tmp_path}/broken.py")
    assert "quoted glob" in refused("--config=lm_rnn", "--config.data.train=a.txt", "b.txt")
    inside = f"--config.data.train={tmp_path}", f"--workdir={tmp_path}/run"
    assert "would be read as part of" in refused("--config=lm_rnn", *inside)
    assert "did you mean --config.seed=1?" in refused("--config=lm_rnn", "--seed=1")
    assert "standard input" in refused("predict", "run", "lines.txt")
    assert "needs a value" in refused("--config=lm_rnn", "--config.seed")
    assert "both set and swept" in refused("--config=lm_rnn", "--config.seed=1", "--sweep.seed=2")
    assert "not a run folder" in refused("eval", tmp_path / "nothing", "--data=x")
    assert "another program" in refused("--config=lm_rnn", f"--workdir={tmp_path}", *flags(tiny))
