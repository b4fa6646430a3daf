"""Progress on standard error, and tables on standard output."""

import contextlib
import itertools
import logging
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import rich.box
import rich.progress
import rich.table
from rich.console import Console

if TYPE_CHECKING:
    from seqjax.reports.tables import Table
    from seqjax.training.progress import Progress, Watcher

LINE_SECONDS = 10
"""Without a terminal, progress is a line this often."""

_SHOWN = {"bleu": "BLEU", "accuracy": "accuracy", "f1": "F1", "rmse": "RMSE", "perplexity": "ppl"}
_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _errors.print(record.getMessage())


_handler = _Handler()


def show_log() -> None:
    """Sends seqjax's log to standard error, above any progress bar."""
    log = logging.getLogger("seqjax")
    log.addHandler(_handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    # Orbax warns at length about things that it goes on to handle.
    logging.getLogger("absl").setLevel(logging.ERROR)
    # The log's first line says this, with the cause.
    bridge = logging.getLogger("jax._src.xla_bridge")
    bridge.addFilter(lambda record: "GPU may be present" not in record.getMessage())


@contextlib.contextmanager
def watch(label: str) -> Iterator["Watcher"]:
    """Shows a run's speed and time left while it trains, then leaves one line."""
    columns = (
        rich.progress.BarColumn(bar_width=12),
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    bar = rich.progress.Progress(
        *columns, console=_errors, transient=True, disable=not _errors.is_terminal
    )
    task = bar.add_task("compiling", total=1)
    first: tuple[float, float] | None = None
    printed, status = time.monotonic(), ""

    def update(share: float, progress: "Progress", latest: dict[str, float]) -> None:
        nonlocal first, printed, status
        now = time.monotonic()
        first = first or (now, share)
        status = f"step {progress.step:,}, {progress.tokens / progress.seconds:,.0f} tokens/s"
        shown = (name for name in _SHOWN if f"valid/{name}" in latest)
        for name in itertools.islice(shown, 2):
            status += f", valid {_SHOWN[name]} {latest[f'valid/{name}']:.5g}"
        line = f"{share:4.0%} {status}"
        if share > first[1]:
            minutes, seconds = divmod(
                round((now - first[0]) * (1 - share) / (share - first[1])), 60
            )
            line += f", {minutes}:{seconds:02} left"
        bar.update(task, completed=share, description=line)
        if bar.disable and now - printed >= LINE_SECONDS:
            _errors.print(f"  {line}")
            printed = now

    _errors.print(label)
    with contextlib.nullcontext() if bar.disable else bar:
        yield update
    if status:
        _errors.print(f"  {status}")


def print_table(table: "Table") -> None:
    """Prints a table whole, even where the terminal is narrower."""
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(table.header):
        shown.add_column(name, justify="right" if index else "left")
    for row in table.rows:
        shown.add_row(*row)
    console = Console(file=sys.stdout, markup=False, highlight=False, emoji=False, width=400)
    console.print(table.title, style="bold")
    console.print(shown)
    for note in table.notes:
        console.print(note, end="\n\n" if note == table.notes[-1] else "\n")
