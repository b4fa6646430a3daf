"""A text's lines as lists of fields, read a block at a time."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqjax import threads
from seqjax.data import sources
from seqjax.data.coded import split_at

_BLOCKS = 4
"""A thread cuts this many of the reader's blocks at once."""


class Block(NamedTuple):
    """Lines that are not blank: the fields of each, and its number in the file."""

    fields: pa.LargeListArray
    numbers: np.ndarray

    def cut(self, start: int, stop: int | None = None) -> "Block":
        return Block(self.fields[start:stop], self.numbers[start:stop])


class Fields:
    """Reads top to bottom. Only ASCII white space separates, so a word may hold a no-break space.

    Attributes:
      number: that of the last line that was read.
    """

    def __init__(self, source: str) -> None:
        self.number = self._count = 0
        self._blocks = self._read(source)
        self._block = next(self._blocks, None)

    def line(self) -> list[str]:
        """The next line, or nothing at the end of the file."""
        if not self._block:
            self.number = self._count
            return []
        return self._take(1).fields[0].as_py()

    def until(self, mark: str) -> Iterator[Block]:
        """The lines before the next one that starts with `mark`."""
        while self._block:
            firsts = pc.list_element(self._block.fields, 0)
            found = pc.index(pc.starts_with(firsts, mark), True).as_py()
            if not found:
                return
            yield self._take(found if found > 0 else len(firsts))

    def _take(self, count: int) -> Block:
        assert self._block
        taken, rest = self._block.cut(0, count), self._block.cut(count)
        self._block = rest if len(rest.numbers) else next(self._blocks, None)
        self.number = int(taken.numbers[-1])
        return taken

    def _read(self, source: str) -> Iterator[Block]:
        for fields, filled, count in threads.ahead(_cut, _whole_lines(source)):
            if len(filled):
                yield Block(fields, self._count + 1 + filled)
            self._count += count


def _whole_lines(source: str) -> Iterator[str]:
    blocks, rest = sources.read_blocks(source), ""
    while text := "".join(itertools.islice(blocks, _BLOCKS)):
        whole, end, rest = (rest + text).rpartition("\n")
        if end:
            yield whole


def _cut(text: str) -> tuple[pa.LargeListArray, np.ndarray, int]:
    """The fields of the lines that have any, the places of those, and the number of all."""
    lines = split_at(text, "\n")
    lines = pc.ascii_trim_whitespace(lines)
    (filled,) = np.nonzero(pc.binary_length(lines).to_numpy())
    return pc.ascii_split_whitespace(lines.take(filled)), filled, len(lines)
