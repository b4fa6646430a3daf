"""The program of a worker process, which builds and times one contestant on request.

python -P benchmarks/worker.py FILE_DESCRIPTOR CHECKOUT

`seqjax` and `benchmarks` are imported from CHECKOUT. A `benchmarks` module that is missing there
is imported from this file's directory, so an older checkout can run a newer benchmark.
"""

import importlib
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

Work = Callable[[], float]
"""Runs some steps, waits for them to finish, and returns their count or their amount of data."""

_work: Work


def build_work(build: Callable[[], Work]) -> None:
    """Builds this process's contestant, and runs it twice so that all compilation is complete."""
    global _work
    _work = build()
    _work()
    _work()


def time_turn(seconds: float) -> float:
    """Runs the contestant for at least `seconds`, and returns the seconds per unit of work."""
    time.sleep(seconds / 4)  # The previous contestant's threads may still be spinning.
    units, start = 0.0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        units += _work()
    return (time.perf_counter() - start) / units


def call_function(function: Callable[[], object]) -> object:
    """Returns `function()`."""
    return function()


def main() -> None:
    """Answers each (command, argument) request. An exception ends the process."""
    _, descriptor, checkout = sys.argv
    sys.path.insert(0, checkout)
    importlib.import_module("benchmarks").__path__.append(str(Path(__file__).parent))
    commands = {"build": build_work, "time": time_turn, "call": call_function}
    with Connection(int(descriptor)) as connection:
        while True:
            try:
                command, argument = connection.recv()
            except EOFError:
                return
            connection.send(commands[command](argument))


if __name__ == "__main__":
    main()
