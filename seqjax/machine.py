"""The machine that this process runs on."""

import os
from pathlib import Path

_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def processor() -> str:
    """The CPU, in words."""
    return f"CPU, {os.cpu_count()} cores"


def memory() -> int:
    """The machine's bytes of memory, or a container's if that has fewer."""
    limits = [path.read_text().strip() for path in map(Path, _MEMORY_LIMITS) if path.exists()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *map(int, filter(str.isdigit, limits))])
