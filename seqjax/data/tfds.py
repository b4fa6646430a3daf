"""Text from a TensorFlow Datasets set, named as `tfds:NAME:SPLIT` or `tfds:NAME:SPLIT:FEATURE`."""

import collections
import io
import itertools
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any

import regex

from seqjax.errors import InputError

# A name may hold a version (`lm1b:1.1.0`), and a split a slice (`train[:10%]`).
_SOURCE = regex.compile(r"tfds:([^:]+(?::\d[\d.*]*)?):((?:[^:\[]|\[[^\]]*\])+)(?::([^:]+))?")
# A TFRecord is its length, the length's checksum, the payload and the payload's checksum.
_TFRECORD_HEADER = struct.Struct("<Q4x")
_TFRECORD_FOOTER_BYTES = 4
_INTERLEAVE_LENGTH = 16
"""The cycle length and the block length with which TFDS interleaves shards."""


def read_blocks(source: str, size: int) -> Iterator[str]:
    """The records' text in blocks of about `size` characters. Each record ends a line."""
    block = io.StringIO(newline=None)
    for record in _texts(source):
        text = as_text(source, record)
        block.write(text if text.endswith("\n") else text + "\n")
        if block.tell() >= size:
            yield block.getvalue()
            block = io.StringIO(newline=None)
    yield block.getvalue()


def as_text(source: str, value: Any) -> str:
    """A feature's value as text."""
    try:
        text = value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError:
        raise InputError(f"{source} has a record that is not UTF-8: {value[:40]!r}") from None
    if "\0" in text:
        raise InputError(f"{source} has a record with NUL bytes: {value[:40]!r}")
    return text


def open_set(source: str) -> tuple[Any, Iterable[Any], str | None]:
    """The set's `DatasetInfo`, its records, and the feature that the source names."""
    parts = _SOURCE.fullmatch(source)
    if not parts:
        raise InputError(
            f"{source} should have the form tfds:NAME:SPLIT or tfds:NAME:SPLIT:FEATURE"
        )
    name, split, feature = parts.groups()
    try:
        import tensorflow_datasets as tfds

        builder = tfds.builder(name, try_gcs=False)
        if not builder.is_prepared():
            builder.download_and_prepare(file_format="array_record")
        records: Iterable[Any]
        if builder.info.file_format in (None, tfds.core.FileFormat.TFRECORD):
            shards = builder.info.splits[split].file_instructions
            readers = [_read_tfrecord_shard(source, builder.info.features, x) for x in shards]
            cycle_length = 1 if builder.info.disable_shuffling else _INTERLEAVE_LENGTH
            records = interleave_records(readers, cycle_length, _INTERLEAVE_LENGTH)
        else:
            records = builder.as_data_source(split)
    except ImportError as error:
        raise InputError(_format_import_error(source, error)) from None
    except Exception as error:  # TFDS has no base class for its errors.
        raise InputError(f"cannot load {source}: {str(error).strip().splitlines()[0]}") from error
    return builder.info, records, feature


def _format_import_error(source: str, error: ImportError) -> str:
    """Returns a message that names the missing module and how to read `source` regardless."""
    module = (error.name or "").partition(".")[0]
    if module not in ("tensorflow_datasets", "array_record", "h5py", "importlib_resources"):
        return (
            f"{source} needs {module or error}. Install it, or prepare the dataset in another "
            "environment and set TFDS_DATA_DIR to that data directory"
        )
    if sys.version_info >= (3, 15):
        return (
            f"{source} needs tensorflow-datasets, whose dependencies have no build for Python 3.15 "
            "or later. Install seqjax with its tfds extra on Python 3.14, or export the dataset "
            "to a text, CSV or JSON Lines file"
        )
    return f"{source} needs {module}: install seqjax with its tfds extra"


def interleave_records(
    shards: Iterable[Iterator[Any]], cycle_length: int, block_length: int
) -> Iterator[Any]:
    """Yields the records of `shards` in the order of `tf.data.Dataset.interleave`."""
    unopened = iter(shards)
    cycle: collections.deque[Iterator[Any] | None] = collections.deque([None] * cycle_length)
    while cycle:
        if shard := cycle.popleft() or next(unopened, None):
            block = list(itertools.islice(shard, block_length))
            yield from block
            cycle.append(shard if len(block) == block_length else None)


def _read_tfrecord_shard(source: str, features: Any, shard: Any) -> Iterator[Any]:
    """Yields the decoded examples of one `FileInstruction` of a split.

    TFDS reads this format only through TensorFlow, which fails to import with NumPy 2.6.

    Raises:
      InputError: if the shard is missing, truncated or cannot be decoded.
    """
    from etils import epath

    try:
        with epath.Path(shard.filename).open("rb") as file:
            payloads = itertools.islice(_read_tfrecords(file), shard.skip, shard.skip + shard.take)
            yield from map(features.deserialize_example_np, payloads)
    except Exception as error:  # TFDS and protobuf have no common base class for their errors.
        raise InputError(f"cannot read {shard.filename} of {source}: {error}") from error


def _read_tfrecords(file: IO[bytes]) -> Iterator[bytes]:
    """Yields payloads without verifying checksums. Reading past the last one raises `EOFError`."""

    def read_exactly(byte_count: int) -> bytes:
        if len(content := file.read(byte_count)) < byte_count:
            raise EOFError("the file is truncated")
        return content

    while True:
        (payload_bytes,) = _TFRECORD_HEADER.unpack(read_exactly(_TFRECORD_HEADER.size))
        yield read_exactly(payload_bytes + _TFRECORD_FOOTER_BYTES)[:payload_bytes]


def _texts(source: str) -> Iterator[Any]:
    info, records, feature = open_set(source)
    texts = [name for name, kind in info.features.items() if type(kind).__name__ == "Text"]
    feature = feature or (texts[0] if len(texts) == 1 else "text")
    if feature not in texts:
        raise InputError(f"name a text feature, as in tfds:NAME:SPLIT:FEATURE, out of {texts}")
    return (record[feature] for record in records)
