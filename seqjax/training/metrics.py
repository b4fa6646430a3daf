"""The log of a run: metrics.jsonl, and the same numbers for TensorBoard."""

import contextlib
import importlib
import io
import json
import struct
import sys
import time
from pathlib import Path
from typing import Any, Self

from seqjax import files
from seqjax.folder import RunFolder


def _tensorboard() -> Any:
    """tensorboardX imports PyTorch if it can, for a type alias. That costs a second and 200 MB."""
    hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
    try:
        return importlib.import_module("tensorboardX")
    finally:
        if hidden:
            del sys.modules["torch"]


class MetricsLog:
    """Appends rows to a run's log, after dropping those past the step that the run resumes at.

    Events are written in the caller's thread. tensorboardX's own thread dies of a full disk, and
    its writer then waits for ever.
    """

    def __init__(self, folder: RunFolder, resumed_step: int) -> None:
        kept = [row for row in folder.metrics() if row["step"] <= resumed_step]
        files.write_text(folder.metrics_file, "".join(map(_line, kept)))
        folder.events.mkdir(exist_ok=True)
        self._board = _tensorboard()
        events = folder.events / f"events.out.tfevents.{time.time():.6f}"
        with contextlib.ExitStack() as stack:
            self._rows = stack.enter_context(io.FileIO(folder.metrics_file, "a"))
            self._events = stack.enter_context(io.FileIO(events, "a"))
            self._event(file_version="brain.Event:2")
            # TensorBoard drops what earlier files hold from this step on.
            self._event(step=resumed_step + 1, session_log={"status": "START"})
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def write(
        self, step: int, seconds: float, values: dict[str, float], sample: str | None
    ) -> None:
        text = {} if sample is None else {"sample": sample}
        row = {"step": step, "train/seconds": seconds, **values, **text}
        _append(self._rows, _line(row).encode())
        scalars = [{"tag": name, "simple_value": value} for name, value in values.items()]
        self._event(step=step, summary={"value": scalars})

    def _event(self, **fields: Any) -> None:
        """A record is a length and then the event, each followed by its checksum."""
        event = self._board.proto.event_pb2.Event(wall_time=time.time(), **fields)
        content, checksum = event.SerializeToString(), self._board.record_writer.masked_crc32c
        parts = struct.pack("<Q", len(content)), content
        _append(self._events, b"".join(part + struct.pack("<I", checksum(part)) for part in parts))


def _append(file: io.FileIO, content: bytes) -> None:
    with files.writing(Path(file.name)):
        while content:
            content = content[file.write(content) :]


def _line(row: dict[str, Any]) -> str:
    return json.dumps(row) + "\n"
