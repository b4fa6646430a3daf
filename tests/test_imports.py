"""Imports follow the flow of data: config, data, pure modules, task, loop, launch, command."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import seqjax

PURE = {"kernels", "layers", "heads", "models", "decoding"}
LAUNCH = {"launcher", "runner", "sweeps", "cli", "reports", "compilation"}
BARRED = {
    **dict.fromkeys(PURE, LAUNCH | {"tasks", "training", "trained", "formats", "files", "folder"}),
    "kernels": LAUNCH | PURE - {"kernels"} | {"data", "tasks", "training", "trained", "files"},
    "data": LAUNCH | PURE | {"tasks", "training", "trained", "formats"},
    "formats": LAUNCH | {"tasks", "training", "trained"},
    "tasks": LAUNCH | {"training", "trained"},
    "training": LAUNCH | {"tasks", "trained", "data"},
    "trained": LAUNCH,
    "reports": LAUNCH - {"reports"} | {"tasks", "training", "trained"},
}


def imported(package):
    for file in (Path(seqjax.__file__).parent / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("seqjax"):
                yield from (f"{node.module}.{name.name}".split(".")[1] for name in node.names)


@pytest.mark.parametrize("package", sorted(BARRED))
def test_no_import_runs_against_the_flow(package):
    settings = {"schema", "config", "plan"} if package in PURE else set()
    assert set(imported(package)) & (BARRED[package] | settings) == set()


def test_a_counted_model_needs_no_jax(text_file, tmp_path):
    code = """
import seqjax, sys
text, root = sys.argv[1:]
seqjax.run("lm_ngram", f"{root}/a", {"data.train": text, "sweep.model.order": [2, 3]})
seqjax.run("tag_hmm", f"{root}/b")
print(seqjax.load(f"{root}/b").predict("from Oslo"), "jax" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", code, text_file, tmp_path], text=True)
    assert output.split()[0] == "O" and output.split()[-1] == "False"
