"""Times contestants in turns, each in a process of its own, on generated Zipf text."""

import contextlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.worker import Work, build_work, time_turn
from seqjax.allocator import keep_freed_memory

SEQJAX = [sys.executable, "-c", "from seqjax.cli.main import main; main()"]
HEADER = (
    "| | seqjax, ms | PyTorch, ms | Ratio | PyTorch with a tuned allocator, ms | Ratio |\n"
    "|---|--:|--:|--:|--:|--:|"
)
TURN_SECONDS = 0.4


class Program(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def seconds_of(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def run_program(
    command: list[str], environment: dict[str, str] | None = None, given: str = ""
) -> Program:
    """Runs a command to its end. Gives its time, its peak resident memory and what it printed."""
    with contextlib.ExitStack() as stack:
        lines, output, errors = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in "123")
        lines.write(given), lines.seek(0)
        start, variables = time.perf_counter(), os.environ | (environment or {})
        streams = {"stdin": lines, "stdout": output, "stderr": errors}
        process = subprocess.Popen(command, env=variables, **streams)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Program(seconds, usage.ru_maxrss * 1024 / 1e9, output.read())


def zipf_counts(num_words: int) -> np.ndarray:
    """Word counts in proportion to 1 / rank."""
    return np.ceil(5 * num_words / np.arange(1, num_words + 1)).astype(np.int64)


def zipf_ids(num_words: int, *shape: int) -> np.ndarray:
    """The same ids for every contestant."""
    counts = zipf_counts(num_words)
    return np.random.default_rng(0).choice(num_words, shape, p=counts / counts.sum())


def race(builders: list[Callable[[], Work]], rounds: int = 7) -> list[float]:
    """The median milliseconds a step of each contestant.

    Taking turns spreads a noisy machine's slow spells evenly. Separate processes keep one
    library's threads and allocator settings away from the other.
    """
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in builders]
        pairs = zip(pools, builders, strict=True)
        for future in [pool.submit(build_work, build) for pool, build in pairs]:
            future.result()
        times = [
            [pool.submit(time_turn, TURN_SECONDS).result() for pool in pools] for _ in range(rounds)
        ]
    return [1000 * statistics.median(column) for column in zip(*times, strict=True)]


def compare(
    title: str, ours: Callable[[], Work], theirs: Callable[[], Work], rounds: int = 7
) -> None:
    """Prints a row under `HEADER`. The peer runs as installed, and with our allocator setting."""
    a, b, c = race([partial(tuned, ours), theirs, partial(tuned, theirs)], rounds)
    print(f"| {title} | {a:.1f} | {b:.1f} | {b / a:.1f} | {c:.1f} | {c / a:.1f} |", flush=True)


def tuned(build: Callable[[], Work]) -> Work:
    """Builds a contestant under the allocator setting that `seqjax.run` makes."""
    keep_freed_memory()
    return build()
