"""What a run was made with."""

import contextlib
import functools
import importlib.metadata
import json
import platform
import subprocess
from pathlib import Path
from typing import Any

from seqjax.data.dataset import Dataset


def describe(data_hash: str, data: Dataset, device: str) -> dict[str, Any]:
    """The content of provenance.json."""
    run = {"device": device, "data_hash": data_hash, "extended_from": []}
    return _software() | run | data.describe()


@functools.cache
def _software() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in ("seqjax", "jax", "flax", "optax", "numpy"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return {"versions": versions, "commit": _commit()}


def _commit() -> str | None:
    """seqjax's own commit, if it runs from a checkout or was installed from git."""
    root = Path(__file__).parent.parent
    try:
        if (root / ".git").exists():
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            named = subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.PIPE)
            return named.strip()
        origin = importlib.metadata.distribution("seqjax").read_text("direct_url.json")
    except (OSError, subprocess.CalledProcessError, importlib.metadata.PackageNotFoundError):
        return None
    return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
