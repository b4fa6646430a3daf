"""Selects the interpreter that runs gensim and KenLM, which do not build on Python 3.14."""

import argparse
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

DEFAULT_PEER_PYTHON = Path(__file__).parent.parent / ".venv-3.12/bin/python"


def add_peer_python_argument(parser: argparse.ArgumentParser) -> None:
    """Adds `--peer-python` to `parser`."""
    parser.add_argument(
        "--peer-python",
        default=str(DEFAULT_PEER_PYTHON),
        help="an interpreter that has gensim and kenlm (default: .venv-3.12/bin/python)",
    )


def resolve_peer_python(peer_python: str, modules: Iterable[str]) -> str:
    """Returns the absolute path of `peer_python`, and exits unless it can import `modules`."""
    names, executable = ", ".join(sorted(modules)), shutil.which(peer_python)
    if not names:
        return peer_python
    if executable is None or subprocess.run([executable, "-c", f"import {names}"]).returncode:
        raise SystemExit(
            f"--peer-python={peer_python} is not an interpreter that can import {names}. "
            "docs/benchmarks.md explains how to create one"
        )
    return os.path.abspath(executable)  # Resolving the symbolic link would leave the environment.
