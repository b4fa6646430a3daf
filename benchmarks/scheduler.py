"""Builds the contestants of many rows in parallel, and times one contestant at a time.

Rows start in order, as far as cores and memory allow. When all contestants of a row are built, the
processes of the other rows are suspended, the contestants are timed in turns, and their processes
are killed. The row's cores and memory then go to the next rows.
"""

import dataclasses
import math
import multiprocessing.connection
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.processes import CHECKOUT, WorkerProcess, suspend_processes

BUILD_TIMEOUT_SECONDS = 240
"""Excludes the time during which the process is suspended."""
TURN_TIMEOUT_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Contestant:
    """The work of one process.

    Attributes:
      name: its label in the output.
      function: a picklable function from an importable module. In a timed row it returns `Work`.
      gigabytes: an estimate of its peak device memory.
      core_count: the cores that its build occupies.
      environment: additional environment variables.
      checkout: the directory from which it imports `seqjax` and `benchmarks`.
    """

    name: str
    function: Callable[[], Any]
    gigabytes: float = 0.0
    core_count: int = 1
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    checkout: Path = CHECKOUT


@dataclasses.dataclass(frozen=True)
class Row:
    """Contestants that are compared. Unless `is_timed`, each function is only called once."""

    title: str
    contestants: Sequence[Contestant]
    is_timed: bool = dataclasses.field(default=True, kw_only=True)


class Outcome(NamedTuple):
    """The result of one contestant.

    Attributes:
      value: the median seconds per unit of work, or in an untimed row the function's result.
        None after a failure.
      build_seconds: the time of imports, compilation and warm-up.
      error: the cause of a failure, or None.
    """

    value: Any
    build_seconds: float
    error: str | None


class Limits(NamedTuple):
    """The resources of a benchmark. A row that exceeds the cores or the memory runs alone.

    Attributes:
      core_count: the cores for concurrent builds.
      gigabytes: the device memory for all live processes.
      timeout: the seconds after which no row starts and unfinished builds fail.
    """

    core_count: int
    gigabytes: float = math.inf
    timeout: float = math.inf


class _ActiveRow[R: Row]:
    def __init__(self, row: R) -> None:
        self.row = row
        self.processes = [WorkerProcess(c.environment, c.checkout) for c in row.contestants]
        self.build_seconds = [0.0] * len(self.processes)
        for process, contestant in zip(self.processes, row.contestants, strict=True):
            process.send_request("build" if row.is_timed else "call", contestant.function)

    def count_busy_cores(self) -> int:
        pairs = zip(self.row.contestants, self.processes, strict=True)
        return sum(contestant.core_count for contestant, process in pairs if process.is_busy)

    def poll_builds(self, elapsed_seconds: float, is_past_deadline: bool) -> None:
        for index, process in enumerate(self.processes):
            if process.is_busy:
                self.build_seconds[index] += elapsed_seconds
                is_late = is_past_deadline or self.build_seconds[index] > BUILD_TIMEOUT_SECONDS
                if is_late or process.connection.poll():
                    process.receive_reply()

    def time_turns(self, round_count: int, turn_seconds: float) -> list[float | None]:
        samples: dict[WorkerProcess, list[float]] = {process: [] for process in self.processes}
        for _ in range(round_count):
            for process in self.processes:
                if not process.error:
                    process.send_request("time", turn_seconds)
                    process.receive_reply(TURN_TIMEOUT_SECONDS)
                    samples[process].append(process.result)
        return [None if p.error else statistics.median(samples[p]) for p in self.processes]

    def close(self) -> None:
        for process in self.processes:
            process.close()


def run_rows[R: Row](
    rows: Sequence[R], limits: Limits, round_count: int, turn_seconds: float
) -> Iterator[tuple[R, list[Outcome]]]:
    """Yields each row with its contestants' outcomes, in order of completion.

    The error of each failed contestant is printed to stderr. Must run in the main thread.

    Args:
      rows: the rows, in order of priority.
      limits: the available resources.
      round_count: the turns of each contestant.
      turn_seconds: the minimum duration of a turn.
    """
    pending, deadline = list(rows), time.monotonic() + limits.timeout
    active: list[_ActiveRow[R]] = []
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        while active or (pending and time.monotonic() < deadline):
            for row in list(pending):
                if time.monotonic() < deadline and _can_start(row, active, limits):
                    pending.remove(row)
                    active.append(_ActiveRow(row))
            _wait_for_builds(active, deadline)
            for built in [entry for entry in active if not entry.count_busy_cores()]:
                values = [process.result for process in built.processes]
                if built.row.is_timed:
                    others = [p for entry in active if entry is not built for p in entry.processes]
                    with suspend_processes(others):
                        values = built.time_turns(round_count, turn_seconds)
                built.close()
                active.remove(built)
                errors = [process.error for process in built.processes]
                outcomes = list(map(Outcome, values, built.build_seconds, errors))
                _print_errors(built.row, outcomes)
                yield built.row, outcomes
        for row in pending:
            error = f"not started within the timeout of {limits.timeout:g} s"
            print(f"{row.title}: {error}", file=sys.stderr, flush=True)
            yield row, [Outcome(None, 0.0, error)] * len(row.contestants)
    finally:
        for entry in active:
            entry.close()
        signal.signal(signal.SIGTERM, previous_handler)


def select_rows[R: Row](rows: Sequence[R], words: Sequence[str] | None) -> list[R]:
    """Returns the rows whose title contains any of `words`, ignoring case; without words, all.

    Raises:
      SystemExit: if a word matches no title.
    """
    for word in words or ():
        if not any(word.lower() in row.title.lower() for row in rows):
            titles = "\n".join(row.title for row in rows)
            sys.exit(f"--only {word!r} matches no row. The rows are:\n{titles}")
    return [row for row in rows if any(w.lower() in row.title.lower() for w in words or [""])]


def _can_start(row: Row, active: Sequence[_ActiveRow], limits: Limits) -> bool:
    core_count = sum(entry.count_busy_cores() for entry in active)
    core_count += sum(contestant.core_count for contestant in row.contestants)
    live_rows = [row, *(entry.row for entry in active)]
    gigabytes = sum(c.gigabytes for live_row in live_rows for c in live_row.contestants)
    return not active or (core_count <= limits.core_count and gigabytes <= limits.gigabytes)


def _wait_for_builds(active: Sequence[_ActiveRow], deadline: float) -> None:
    start = time.monotonic()
    connections = [p.connection for entry in active for p in entry.processes if p.is_busy]
    multiprocessing.connection.wait(connections, timeout=1)
    now = time.monotonic()
    for entry in active:
        entry.poll_builds(now - start, now >= deadline)


def _print_errors(row: Row, outcomes: Sequence[Outcome]) -> None:
    for contestant, outcome in zip(row.contestants, outcomes, strict=True):
        if outcome.error:
            print(f"{row.title}: {contestant.name} {outcome.error}\n", file=sys.stderr, flush=True)
