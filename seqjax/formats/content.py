"""A whole file as bytes, in and out, compressed if its name says so."""

import mmap
from collections.abc import Iterable
from pathlib import Path

from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from seqjax import files
from seqjax.data.sources import open_files, reading, zip_members
from seqjax.errors import InputError

Content = bytes | mmap.mmap


def read_content(source: str) -> Content:
    """One file's bytes. A plain local file is mapped, so copy whatever is to be kept."""
    file, *others = open_files(source)
    with reading(source):
        if others or (file.compression == "zip" and len(zip_members(file)) != 1):
            raise InputError(f"{source} is a folder, pattern or archive: name one file from it")
        with OpenFile(file.fs, file.path, "rb", file.compression) as stream:
            if isinstance(file.fs, LocalFileSystem) and not file.compression and stream.size:
                return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            return stream.read()


def write_content(path: Path, blocks: Iterable[bytes]) -> None:
    """Replaces the file in one step, or leaves it as it was."""
    try:
        with (
            files.replacing(path) as partial,
            OpenFile(LocalFileSystem(), str(partial), "wb", infer_compression(path.name)) as file,
        ):
            file.writelines(blocks)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def plain_suffix(path: Path) -> str:
    """The suffix before any that names a compression, in lower case."""
    return Path(path.stem if infer_compression(path.name) else path.name).suffix.lower()


def decode_word(word: bytes) -> str:
    """word2vec.c cuts long words in mid-character, so bytes that are not UTF-8 become escapes."""
    return word.decode(errors="backslashreplace")
