"""Lines of a word and its numbers: the body of word2vec's and GloVe's text files."""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqjax.errors import InputError
from seqjax.formats.content import Content, decode_word

log = logging.getLogger(__name__)

_BLOCK = 2**22
"""About this many bytes are parsed at a time."""


def format_lines(words: list[str], vectors_VD: np.ndarray) -> bytes:
    """Each number has the fewest digits that give its float32 back."""
    numbers = pa.array(vectors_VD.ravel()).cast(pa.string())
    offsets = np.arange(len(words) + 1, dtype=np.int32) * vectors_VD.shape[1]
    rows = pc.binary_join(pa.ListArray.from_arrays(offsets, numbers), " ").to_pylist()
    return "".join(map("{} {}\n".format, words, rows)).encode()


def parse_lines(content: Content, start: int, width: int | None) -> tuple[list[str], np.ndarray]:
    """The words and vectors from byte `start` on. The default width is that of the first line."""
    words, blocks = [], []
    for lines in _blocks(content, start):
        parts = [line.split(None, 1) for _, line in lines]
        # Only ASCII white space separates, so a word may hold a no-break space.
        words += [decode_word(part[0]) for part in parts]
        texts = [part[1].decode(errors="replace") if len(part) > 1 else None for part in parts]
        fields = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
        widths = pc.list_value_length(fields).fill_null(0).to_numpy()
        width = width or int(widths[0])
        if not width:
            raise InputError(f"line {lines[0][0]} is not a word and its numbers")
        for at in np.flatnonzero(widths != width)[:1]:
            raise InputError(
                f"line {lines[at][0]} has {widths[at]} values after its word, not {width:,}:"
                " the file is truncated or malformed"
            )
        try:
            blocks.append(_numbers(fields.flatten()).reshape(-1, width))
        except InputError:
            for (number, _), row in zip(lines, fields, strict=True):
                _numbers(row.values, number)
            raise
    if not blocks:
        raise InputError("there are no vectors in it: the file is empty or truncated")
    if content[-1:] not in b"\r\n":
        log.warning("The vector file has no final line end, so it may have been cut short.")
    return words, np.concatenate(blocks)


def _numbers(fields: pa.Array, line: int = 0) -> np.ndarray:
    try:
        return fields.cast(pa.float32()).to_numpy()
    except pa.ArrowInvalid as error:
        raise InputError(f"line {line} is not a word and its numbers ({error!s:.100})") from None


def _blocks(content: Content, start: int) -> Iterator[list[tuple[int, bytes]]]:
    """The lines that are not blank, with their numbers."""
    first = content[:start].count(b"\n") + 1
    while start < len(content):
        end = content.find(b"\n", start + _BLOCK) + 1 or len(content)
        lines = content[start:end].splitlines()
        if block := [(n, text) for n, line in enumerate(lines, first) if (text := line.strip())]:
            yield block
        start, first = end, first + len(lines)
