"""Every `seqjax` command in the manual's shell blocks, on small files and with the smallest budget.

A comparison keeps one point, and a search two. A launch that needs a cluster stops short of it.
"""

import dataclasses
import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from seqjax import plan, schema
from seqjax.cli.main import main
from seqjax.vectors.space import WordVectors

pytestmark = pytest.mark.usefixtures("quick_compiles")

ROOT = Path(__file__).parent.parent
WORDS = "frog peace man king woman queen the state of we must".split()  # noqa: SIM905
SMALL = {
    "model.hidden_size": 8,
    "model.num_layers": 1,
    "train.batch_size": 4,
    "eval.sample_tokens": 0,
}
SMALL |= {"train.steps": 1, "train.epochs": None, "train.seconds": None, "eval.beam_size": 1}


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    parts = re.split(r"\n| && ", blocks.replace("\\\n", ""))
    return [part for part in parts if re.match(r"(echo .*\| )?seqjax (?!--config=NAME_OR)", part)]


def write_files(folder):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 6)) for _ in range(300)]
    prose = "".join(f"{text} .\n" + "\n" * (n % 5 == 4) for n, text in enumerate(texts))
    contents = {
        "corpus.txt other.txt candidates.txt valid.txt test.txt FILE": prose,
        "train.txt ptb.train.txt ptb.valid.txt ptb.test.txt": prose,
        "test.de test.en": "\n".join(texts[:4]),
        "pairs.tsv": "".join(f"{text}\t{text}\n" for text in texts[:40]),
        "reviews.csv": "text,label\n" + "".join(f"{x},{n % 2}\n" for n, x in enumerate(texts[:40])),
        "train.conll test.conll": "".join(f"{x.replace(' ', '')} B-A\nof O\n\n" for x in texts),
        "points.csv sales.csv": "day,units\n" + "".join(f"{n},{n % 7}\n" for n in range(100)),
        "questions-words.txt": ": royal\nman king woman queen\n",
        "wordsim353.tsv": "man\twoman\t8\nfrog\tpeace\t1\nking\tqueen\t9\n",
        "mine.py": re.search(
            r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8"), re.DOTALL
        )[1],
    }
    for names, text in contents.items():
        for name in names.split():
            (folder / name).write_text(text)
    vectors = WordVectors(WORDS, rng.normal(size=(len(WORDS), 4)))
    vectors.save(folder / "glove.txt", "glove")
    vectors.save(folder / "model.bin")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    list(filter(commands, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])),
    ids=lambda page: page.name,
)
def test_the_commands_of_a_page_run(page, finished_run, tmp_path, monkeypatch, capsys):
    def small_plan(config, overrides, whole=plan.make_plan):
        made = whole(config, overrides)
        if made.is_drawn:
            made = whole(config, overrides | {"search.trials": 2})
        if made.options.compare.regimes:
            made = whole(config, overrides | {"compare.regimes": ["steps"]})
            axes = tuple(dataclasses.replace(axis, rows=axis.rows[-1:]) for axis in made.axes)
            made = dataclasses.replace(made, axes=axes)
        small = (
            {"data.train": "corpus.txt"} if made.settings["data.train"] == "builtin:sotu" else {}
        )
        small |= (
            {"data.holdout": 0.001} if made.settings["data.train"] == "builtin:addition" else {}
        )
        small |= (
            {"model.embed_size": None}
            if made.settings["model.name"] not in schema.VECTOR_MODELS
            else {}
        )
        return dataclasses.replace(made, settings=made.settings | SMALL | small)

    monkeypatch.setattr(plan, "make_plan", small_plan)
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path)
    for name in "RUN", "runs/first", "runs/second":
        shutil.copytree(finished_run, name)
    for command in commands(page):
        echo, _, launch = command.rpartition("| ")
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(shlex.split(echo)[1:])))
        arguments = shlex.split(launch, comments=True)[1:]
        main(arguments + ["--dry-run"] * bool(re.search("coordinator|on=slurm", launch)))
        assert capsys.readouterr().out or re.search("export|optuna", command), command
