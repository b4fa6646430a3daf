"""Spreading NumPy and Arrow calls, which release the GIL, over the cores."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

BLOCK = 2**16
"""Work is cut into pieces of about this many elements, whose temporaries stay in the cache."""
WORKERS = min(8, os.cpu_count() or 1)


def parallel[T](function: Callable[..., T], *arguments: Iterable) -> list[T]:
    """`map`, on threads."""
    calls = list(zip(*arguments, strict=True))
    if len(calls) < 2:
        return [function(*call) for call in calls]
    with ThreadPoolExecutor(WORKERS) as pool:
        return list(pool.map(lambda call: function(*call), calls))


def ahead[T](function: Callable[..., T], items: Iterable) -> Iterator[T]:
    """`map` for a stream: threads work on the next few items while the caller has this one."""
    pending: collections.deque[Future[T]] = collections.deque()
    with ThreadPoolExecutor(WORKERS) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > WORKERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
