"""Cutting delimited text into rows and cells: its separator, and what its quotes mean."""

import collections
import csv
import io
from typing import Any

import regex

from seqjax.errors import InputError

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ","}
_QUOTED = regex.compile(r'"(?:[^"]|"")*+"')
_FIELD_IN_QUOTES = regex.compile(r'(?<=^|[,;|\t])"(?:[^"]|"")*+"(?= *(?:$|[,;|\t]))', regex.M)
_SAMPLE, TITLE_ROWS = 200_000, 8

Row = tuple[int, list[Any]]
"""The number of a line, and the cells of the row that starts there."""


def find_separator(text: str) -> str:
    """A tab if it is common, or else the one that cuts the most lines into equally many cells."""
    lines = [line for line in _FIELD_IN_QUOTES.sub("x", text[:_SAMPLE]).split("\n") if line.strip()]
    plain = [line for line in text[:_SAMPLE].split("\n") if line.strip()]
    if any(sum("\t" in line for line in some) > len(some) / 2 for some in (lines, plain)):
        return "\t"

    def share(separator: str) -> float:
        counts = collections.Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0) / max(len(lines), 1)

    best = max(SEPARATORS.values(), key=share)
    return best if share(best) > 0.5 else "\t"


def split_rows(name: str, text: str, separator: str, quoting: bool | None) -> list[Row]:
    """The rows that are not empty, with quotes read as the file means them."""
    if quoting is False or '"' not in text:
        return _bare_rows(text, separator)
    tabbed = separator == "\t" and "\t" in text  # Such files often have bare quotes.
    filled = (line for line in text.split("\n") if line.replace(separator, "").strip())
    even = _is_even([line.count(separator) + 1 for line in filled])
    try:
        quoted = _quoted_rows(text, separator)
    except csv.Error as error:
        if quoting or not (tabbed or even):
            raise InputError(
                f"{name}, {error}; if its quotes are text, set data.quoting=false"
            ) from None
        return _bare_rows(text, separator)
    if quoting or not even:
        return quoted
    bare = _bare_rows(text, separator)
    if len(quoted) < len(bare) and usual_width(quoted) == usual_width(bare) > 1:
        if tabbed or not _is_even([len(cells) for _, cells in quoted]):
            return bare
        joined = [(line, cell) for line, cells in quoted for cell in cells if "\n" in cell]
        # A doubled quote, or a separator that is followed by a space as in prose, leaves no doubt.
        if not joined or any('"' in cell or f"{separator} " in cell for _, cell in joined):
            return quoted
        line = joined[0][0]
        raise InputError(
            f"{name}, line {line:,}: a quote may start a text of several lines, or be text itself; "
            "set data.quoting to true or false"
        )
    return quoted if not tabbed or len(quoted) < len(bare) or _was_quoted(bare, quoted) else bare


def _bare_rows(text: str, separator: str) -> list[Row]:
    rows = ([*map(str.strip, line.split(separator))] for line in text.split("\n"))
    return [row for row in enumerate(rows, 1) if any(row[1])]


def _quoted_rows(text: str, separator: str) -> list[Row]:
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(regex.sub(r'" +$', '"', text, flags=regex.M) if " \n" in text else text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    line = 1
    try:
        for cells in reader:
            if any(cells := [*map(str.strip, cells)]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line:,}: a quote is not closed as it should be ({error})") from None
    return rows


def _was_quoted(bare: list[Row], quoted: list[Row]) -> bool:
    """Whether a program put the quotes there: around cells that need them, or whole columns."""
    marked = [(at, cell) for _, cells in bare for at, cell in enumerate(cells) if '"' in cell]
    if usual_width(bare) != usual_width(quoted):
        return True
    counts = collections.Counter(at for at, _ in marked)
    needed = any('"' in cell[1:-1] for _, cell in marked) or max(counts.values()) >= len(bare) - 1
    return needed and all(_QUOTED.fullmatch(cell) for _, cell in marked)


def usual_width(rows: list[Row]) -> int:
    counts = collections.Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda width: (width > 1, counts[width], width), default=0)


def _is_even(widths: list[int]) -> bool:
    """Whether the rows after any title have one width."""
    start = next((at for at, width in enumerate(widths[:TITLE_ROWS]) if width > 1), 0)
    return len(set(widths[start:])) == 1
