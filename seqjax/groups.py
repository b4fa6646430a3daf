"""Grouping things by a key."""

import collections
from collections.abc import Callable, Iterable
from typing import Any


def group[T](items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    """The items by key, in their order."""
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
