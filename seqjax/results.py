"""Runs as read from their folders, and results.csv."""

import csv
import dataclasses
import io
from pathlib import Path
from typing import Any

from seqjax import files
from seqjax.config import DEFAULTS, Settings, flatten, show
from seqjax.folder import RunFolder, SweepFolder
from seqjax.relevance import idle_keys
from seqjax.schema import Config

_SHOWN = ("head.name", "optim.learning_rate")
FAULTS = ("diverged", "failed")
"""The statuses that make a launch end with an error."""


@dataclasses.dataclass(frozen=True)
class Run:
    """A run. `values` are its swept settings, and `curve` the rows of its metrics.jsonl."""

    name: str
    folder: RunFolder
    values: Settings
    config: Config
    provenance: dict[str, Any]
    result: dict[str, Any]
    curve: list[dict[str, Any]]

    @property
    def status(self) -> str:
        return self.result["status"]

    @property
    def finished(self) -> bool:
        return self.status == "finished"


def read_run(folder: RunFolder, values: Settings | None = None) -> Run:
    """The run in a folder, ended or not."""
    return Run(
        name=folder.path.resolve().name,
        folder=folder,
        values={k: tuple(v) if isinstance(v, list) else v for k, v in (values or {}).items()},
        config=folder.config(),
        provenance=folder.provenance() or {},
        result=folder.result() or {"status": "unfinished"},
        curve=folder.metrics(),
    )


def read_sweep(folder: SweepFolder) -> list[Run]:
    """The points of a sweep that have started."""
    points = folder.manifest()["points"].items()
    return [read_run(folder.point(n), values) for n, values in points if folder.point(n).exists()]


def open_folder(path: Path) -> RunFolder | SweepFolder:
    """The run or the sweep at a path."""
    return SweepFolder(path) if SweepFolder(path).exists() else RunFolder(path)


def read_folder(folder: RunFolder | SweepFolder) -> list[Run]:
    """The runs of a folder of either kind."""
    return read_sweep(folder) if isinstance(folder, SweepFolder) else [read_run(folder)]


def read_together(paths: list[Path]) -> list[Run]:
    """The runs of several folders, as if they were a sweep over the settings that differ."""
    found: dict[Path, Run] = {}
    for path in paths:
        folder = open_folder(path)
        for run in read_folder(folder):
            at = path / run.name if isinstance(folder, SweepFolder) else path
            found.setdefault(at.resolve(), dataclasses.replace(run, name=str(at)))
    used = [
        {key: value for key, value in flatten(run.config).items() if key not in idle}
        for run in found.values()
        for idle in [idle_keys(run.config)]
    ]
    differ = [key for key in DEFAULTS if len({each[key] for each in used if key in each}) > 1]
    values = [{key: each[key] for key in differ if each.get(key) is not None} for each in used]
    if "model.name" in differ:  # Nearly every setting would.
        values = [{} for _ in used]
    # Two folders with the same settings are not two seeds.
    return [
        dataclasses.replace(run, values=own | ({"run": run.name} if values.count(own) > 1 else {}))
        for run, own in zip(found.values(), values, strict=True)
    ]


def result_rows(runs: list[Run]) -> list[dict[str, Any]]:
    """A row for each point: its swept settings, head, learning rate, folder and result."""
    return [
        {key: flatten(run.config)[key] for key in _SHOWN if key not in idle_keys(run.config)}
        | run.values
        | {"folder": run.name}
        | run.result
        for run in runs
    ]


def write_results(folder: SweepFolder, runs: list[Run]) -> None:
    """Writes results.csv."""
    rows = result_rows(runs)
    columns = sorted({key: None for row in rows for key in row}, key=lambda key: "/" in key)
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    files.write_text(folder.results_file, text.getvalue())


def _cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula, but not after an apostrophe."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" * risky + show(value)
