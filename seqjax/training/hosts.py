"""Several hosts. The first leads: it alone reads clocks and signals, decides, and writes files."""

import contextlib
import signal
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import serialization
from jax.experimental.multihost_utils import broadcast_one_to_all

from seqjax import schema
from seqjax.errors import InputError

_PIECE = 2**22
"""Long messages travel in pieces of this many bytes, so that few shapes are compiled."""


@contextlib.contextmanager
def joined(launch: schema.Launch) -> Iterator[None]:
    """Joins the other hosts, if there are any. At the end, the first host releases them."""
    if launch.coordinator and not jax.distributed.is_initialized():
        options: dict[str, Any] = {}
        if launch.coordinator != "auto":
            loopback = launch.coordinator.startswith("127.")
            options = {
                "coordinator_address": launch.coordinator,
                "coordinator_bind_address": launch.coordinator if loopback else None,
                "num_processes": launch.hosts,
                "process_id": launch.host,
                "cluster_detection_method": "deactivate",
            }
        try:
            jax.distributed.initialize(**options)
        except (ValueError, RuntimeError) as error:
            raise InputError(f"cannot use launch.coordinator: {error}") from error
    try:
        yield
    finally:
        tell("stop")


def tell(call: str, *arguments: Any) -> None:
    """On the first of several hosts, sends a call to the others. Arguments are plain data."""
    if jax.process_count() > 1 and jax.process_index() == 0:
        _share(serialization.msgpack_serialize([call, *arguments]))


def listen() -> Iterator[tuple[str, list[Any]]]:
    """On another host, the calls of the first. Signals are for the first host to act on."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    while (message := serialization.msgpack_restore(_share(b"")))[0] != "stop":
        yield message[0], message[1:]


def _share(message: bytes) -> bytes:
    """The first host's message, on every host."""
    whole, rest = broadcast_one_to_all(np.array(divmod(len(message), _PIECE), np.int32)).tolist()
    size = _PIECE if whole else 1 << rest.bit_length()
    pieces = np.frombuffer(message.ljust((whole + 1) * size, b"\0"), np.uint8).reshape(-1, size)
    received = (np.asarray(broadcast_one_to_all(piece), np.uint8).tobytes() for piece in pieces)
    return b"".join(received)[: whole * _PIECE + rest]
