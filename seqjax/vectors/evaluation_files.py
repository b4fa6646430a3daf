"""Parsing analogy and similarity files, as they are published and as people save them."""

import contextlib
import csv
import logging
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from seqjax.data.sources import read_blocks
from seqjax.errors import InputError

log = logging.getLogger(__name__)

_SAMPLE = 40
"""The layout is judged from about this many lines."""
_MAX_TITLES = 4
"""At most this many lines at the top are taken for titles and a header."""

_CONTENT = re.compile(r"[\s,;|\"]*+[^#]")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?")
_COLUMN_NAME = re.compile(r"(w|word|term)?[ _]?[a-d1-4][*']?|expected|answer|target", re.I)


class _Row(NamedTuple):
    line: int
    cells: list[str]


class EvaluationFile:
    """Rows of four words under optional `: section` lines, or rows of two words and a number.

    Attributes:
      holds_pairs: whether it is of the second kind.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._lines = "".join(read_blocks(source)).split("\n")
        lines = [(n, line) for n, line in enumerate(self._lines, 1) if _CONTENT.match(line)]
        sample = [line for _, line in lines[:_SAMPLE] if not line.lstrip(' "').startswith(":")]
        delimiter = max("\t;,| ", key=lambda mark: sum(len(_split(s, mark)) > 2 for s in sample))
        self._rows = [_Row(n, cells) for n, line in lines if (cells := _split(line, delimiter))]
        if not self._rows:
            raise InputError(f"{source} holds no analogies and no word pairs")
        # The commonest row, with a letter a cell: `n` for a number, `w` for a word, `-` if empty.
        layouts = ["".join(map(_kind, _split(line, delimiter))) for line in sample]
        votes = Counter(layout for layout in reversed(layouts) if len(layout) > 2)
        self._layout = max(votes, key=votes.__getitem__, default="")
        self.holds_pairs = "n" in self._layout and 2 <= self._layout.count("w") <= 3

    def pairs(self) -> tuple[list[list[str]], list[float]]:
        """The first two columns of words, and the next column of numbers (or else the last)."""
        layout = self._layout
        a = layout.index("w")
        b = layout.index("w", a + 1)
        score = layout.find("n", b) if "n" in layout[b:] else layout.rindex("n")
        if several := layout.count("n") > 1:
            log.warning("%s: of its numbers, column %d is the score", self._source, score + 1)

        def fits(cells: list[str]) -> bool:
            wide_enough = len(cells) > max(b, score) if several else len(cells) == len(layout)
            return wide_enough and all([cells[a], cells[b], _NUMBER.fullmatch(cells[score])])

        rows = self._body(self._rows, fits, "two words and a number")
        scores = [float(cells[score].replace(",", ".")) for cells in rows]
        return [[cells[a], cells[b]] for cells in rows], scores

    def questions(self) -> tuple[list[list[str]], list[str]]:
        """The questions, and the name of each one's section, which may be empty."""

        def fits(cells: list[str]) -> bool:
            return _is_section(cells) or (len(cells) == 4 and all(cells))

        rows = self._rows
        if any(_is_section(row.cells) for row in rows[:3]):
            rows = _from_first(rows, _is_section)  # A title or header may have four words too.
        body = self._body(rows, fits, "four words, or else two words and a number")
        named = [all(map(_COLUMN_NAME.fullmatch, cells)) for cells in body[:-1][:2]]
        if any(named):  # A header, perhaps below a title of four words.
            del body[: named.index(True) + 1]
        questions, sections, section = [], [], ""
        for cells in body:
            if _is_section(cells):
                section = " ".join(cells).lstrip(": ")
            else:
                questions.append(cells)
                sections.append(section)
        if not questions:
            raise InputError(f"{self._source} has sections, but no questions")
        return questions, sections

    def _body(
        self, rows: list[_Row], fits: Callable[[list[str]], bool], expected: str
    ) -> list[list[str]]:
        """The rows below any titles and header, all of which must fit."""
        width = len(self._layout)
        top = rows[: len(rows) - len(_from_first(rows, fits))]
        header = next((n for n, row in enumerate(top) if len(row.cells) == width), len(top))
        for line, _ in (top := top[: header + 1]):
            text = self._lines[line - 1][:80]
            log.warning("%s: line %d is taken for a title or header: %r", self._source, line, text)
        rows = rows[len(top) :]
        for line, cells in rows:
            if not fits(cells):
                text = self._lines[line - 1][:80]
                raise InputError(f"{self._source}, line {line}: expected {expected}, not {text!r}")
        return [row.cells for row in rows]


def _split(line: str, delimiter: str) -> list[str]:
    """A line's cells, without quotes, padding or empty cells at the end."""
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    cells = line.split(delimiter)
    if '"' in line:
        with contextlib.suppress(csv.Error):  # Then the quote is part of a word.
            cells = next(
                csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)
            )
    cells = list(map(str.strip, filter(None, cells) if delimiter == " " else cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _kind(cell: str) -> str:
    return "n" if _NUMBER.fullmatch(cell) else "w" if cell else "-"


def _is_section(cells: list[str]) -> bool:
    return cells[0].startswith(":")


def _from_first(rows: list[_Row], test: Callable[[list[str]], bool]) -> list[_Row]:
    """Drops the rows above the first that passes the test, if they are few enough to be titles."""
    passes = [test(row.cells) for row in rows[: _MAX_TITLES + 1]]
    return rows[passes.index(True) :] if any(passes) else rows
