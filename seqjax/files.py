"""Writing files so that a reader, or a run after a crash, never meets half of one."""

import contextlib
import errno
import json
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import platformdirs

from seqjax.errors import InputError

_SEAL = "checksums.json"


def cache_folder() -> Path:
    """The user's private folder for what can be made again."""
    root = Path(os.environ.get("SEQJAX_CACHE") or platformdirs.user_cache_dir("seqjax"))
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    return root


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Adds the path to an error that names none, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.filename:
            raise
        raise OSError(error.errno or errno.EIO, error.strerror or str(error), str(path)) from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to. What is written replaces `path` in one step, or not at all."""
    partial = path.parent / f".{path.name}.partial"
    try:
        with writing(path):
            yield partial
            with partial.open("ab") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_folder(path: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """The same for a folder. One that holds anything is refused, unless it `is_ours`."""
    if path.exists() and not (path.is_dir() and (not any(path.iterdir()) or is_ours(path))):
        raise InputError(f"{path} exists, and is no earlier export; choose another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), tempfile.TemporaryDirectory(prefix=".partial", dir=path.parent) as scratch:
        (new := Path(scratch, "new")).mkdir()
        yield new
        if path.exists():
            path.rename(Path(scratch, "old"))
        new.rename(path)


def write_text(path: Path, text: str) -> None:
    """Replaces the file in one step."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    """Replaces the file in one step."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    """The value in a file that `write_json` wrote."""
    return json.loads(path.read_bytes())


def seal(folder: Path) -> None:
    """Records the size and checksum of each file in a folder."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    write_json(folder / _SEAL, {p.relative_to(folder).as_posix(): checksum(p) for p in paths})


def is_sealed(folder: Path) -> bool:
    return (folder / _SEAL).exists()


def is_intact(folder: Path, skip: tuple[str, ...] = ()) -> bool | None:
    """Whether a folder's files are as they were sealed, or None if it has no readable seal.

    Files whose paths start with one of `skip` are not checked.
    """
    try:
        sealed = read_json(folder / _SEAL)
    except (FileNotFoundError, ValueError):
        return None
    names = (name for name in sealed if not name.startswith(skip))
    return all((folder / n).is_file() and checksum(folder / n) == sealed[n] for n in names)


def checksum(path: Path) -> str:
    """A file's size and CRC-32."""
    size = crc = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            size, crc = size + len(block), zlib.crc32(block, crc)
    return f"{size}:{crc:08x}"
