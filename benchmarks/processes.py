"""Controls worker processes. A worker's exception, crash or timeout is recorded, not raised."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks import worker

CHECKOUT = Path(__file__).resolve().parents[1]
ERROR_OUTPUT_BYTES = 1500
EXIT_TIMEOUT_SECONDS = 10
DRAIN_SECONDS = 0.75
"""The time allowed for the GPU to finish the kernels that a suspended process has queued."""


class WorkerProcess:
    """A `benchmarks.worker` in its own process group, which includes its compiler subprocesses.

    Attributes:
      is_busy: whether a request is unanswered.
      result: the last reply.
      error: the cause of a failure and the end of the process's output, or None.
    """

    def __init__(self, environment: Mapping[str, str], checkout: Path = CHECKOUT) -> None:
        self.is_busy = False
        self.result: Any = None
        self.error: str | None = None
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.connection, child_connection = multiprocessing.Pipe()
        with child_connection:
            descriptor = child_connection.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", worker.__file__, str(descriptor), str(checkout)],
                env={**os.environ, "PYTHONFAULTHANDLER": "1", **environment},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                pass_fds=[descriptor],
                process_group=0,
            )

    def send_request(self, command: str, argument: object) -> None:
        """Starts a command of `benchmarks.worker`. `receive_reply` reports a dead process."""
        self.is_busy = True
        with contextlib.suppress(ConnectionError):
            self.connection.send((command, argument))

    def receive_reply(self, timeout: float = 0) -> None:
        """Sets `result`, or sets `error` and kills the process, within `timeout` seconds."""
        self.is_busy = False
        try:
            if self.connection.poll(timeout):
                self.result = self.connection.recv()
            else:
                self._record_error("timed out")
        except (EOFError, ConnectionError):
            self._wait_for_exit()
            self._record_error(f"exited with status {self._process.returncode}")

    def send_signal(self, signal_number: int) -> None:
        """Signals the process group, unless the process is closed."""
        if not self.connection.closed:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal_number)

    def close(self) -> None:
        """Kills the process group, and waits until its device memory is released."""
        self.send_signal(signal.SIGKILL)
        self._wait_for_exit()
        self.connection.close()
        self._output.close()

    def _wait_for_exit(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT_SECONDS)

    def _record_error(self, cause: str) -> None:
        self._output.seek(0)
        output = self._output.read()[-ERROR_OUTPUT_BYTES:].decode(errors="replace")
        self.error = f"{cause}\n{output}".strip()
        self.close()


@contextlib.contextmanager
def suspend_processes(processes: Sequence[WorkerProcess]) -> Iterator[None]:
    """Stops the processes for the duration of the context, so that they use no CPU or GPU."""
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        if any(process.is_busy for process in processes):
            time.sleep(DRAIN_SECONDS)
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)
