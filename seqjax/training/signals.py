"""Putting off signals until the loop has saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_SIGNALS = (
    signal.SIGINT,
    signal.SIGTERM,
    *([signal.SIGUSR2] if hasattr(signal, "SIGUSR2") else []),
)
"""SIGUSR2 is submitit's warning that a Slurm job is about to end."""


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Gives a list that collects the signals that arrive. Only the main thread gets any."""
    received: list[int] = []
    on_main = threading.current_thread() is threading.main_thread()
    earlier = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (_SIGNALS if on_main else ())
    }
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
