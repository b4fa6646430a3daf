"""Folders of arrays that are built once, kept by a hash of what they depend on, and mapped."""

import hashlib
import logging
import mmap
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from seqjax import files

log = logging.getLogger(__name__)

_VERSION = 1
"""Part of every key. Raise it when the same text and settings would give other arrays."""
_CHUNK = 2**22


def entry(identity: object, build: Callable[[Path], None]) -> tuple[str, Path]:
    """The key and the folder of an entry. `build` fills a folder, which counts only once whole.

    An entry whose files have changed since is built again.
    """
    key = hashlib.sha256(repr((_VERSION, identity)).encode()).hexdigest()[:32]
    root = files.cache_folder()
    folder, partial = root / key, root / f"{key}.partial"
    with filelock.FileLock(root / f"{key}.lock"):
        if not (intact := files.is_intact(folder)):
            if intact is not None:
                log.warning("Warning: the cache entry %s is damaged, and is built again", folder)
            for stale in filter(Path.exists, (folder, partial)):
                shutil.rmtree(stale)
            partial.mkdir()
            try:
                build(partial)
                files.seal(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return key, folder


def chunks(pieces: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Long arrays, in parts that are small enough to copy. Mapped ones do not stay resident."""
    for piece in pieces:
        owner: Any = piece
        while isinstance(owner, np.ndarray):
            owner = owner.base
        for at in range(0, len(piece), _CHUNK):
            yield piece[at : at + _CHUNK]
            if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                owner.madvise(mmap.MADV_DONTNEED)


def write(path: Path, parts: Iterable[np.ndarray]) -> None:
    """Writes int32 arrays end to end."""
    with files.writing(path), path.open("wb") as file:
        file.writelines(part.ravel().data for part in parts)
        file.flush()
        os.fsync(file.fileno())


def mapped(path: Path) -> np.ndarray:
    """What `write` wrote, read from the disk as it is used."""
    return np.asarray(np.memmap(path, np.int32, mode="r"))
