"""Keeps the management of memory from slowing a run."""

import contextlib
import ctypes
import gc
import platform
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Has glibc reuse large blocks, for the rest of the process. Elsewhere it does nothing.

    By default each large buffer of XLA's is mapped afresh, and a step pays a fault for each page.
    Threads' own arenas cannot hold large blocks, so this works best before JAX starts its threads.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, 1)
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)


@contextlib.contextmanager
def no_collection() -> Iterator[None]:
    """Puts off garbage collection. Imports, tables and tracing make many lasting objects."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
