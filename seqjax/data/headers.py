"""Telling a table's header from a title above it, and from the rows of data."""

import logging
from collections.abc import Callable, Sequence

from seqjax.data.delimited import TITLE_ROWS, Row

log = logging.getLogger(__name__)

IsHeader = Callable[[list[str], list[list[str]]], bool]
"""Given a row and some of those after it, whether it names the columns."""


def split_header(
    name: str, rows: list[Row], width: int, columns: Sequence[str], is_header: IsHeader
) -> tuple[list[str], list[Row]]:
    """The header in lower case, if there is one, and the data. A name in `columns` marks it."""
    named = {column.strip().lower() for column in columns if not column.isdecimal()}
    if (at := _header_row(rows, width, named, is_header)) is None:
        return [], rows
    header, rows = [cell.lower() for cell in rows[at][1]], rows[at + 1 :]
    if again := {line for line, cells in rows if _repeats(cells, header)}:
        log.warning(
            f"{name}: repeats of the header ({len(again):,}, from line {min(again):,}) are left out"
        )
        rows = [row for row in rows if row[0] not in again]
    return header, rows


def _header_row(rows: list[Row], width: int, named: set[str], is_header: IsHeader) -> int | None:
    """The place of the header, after any title."""
    for at, (line, cells) in enumerate(rows[:TITLE_ROWS]):
        names = [cell.lower() for cell in cells]
        if len(names) < width or sum(map(bool, names)) < max(min(2, width), width - 1):
            continue
        after = [row for _, row in rows[at + 1 : at + 2000] if not _repeats(row, names)]
        below = [cell.lower() for cell in rows[at + 1][1]] if after else []
        if named & set(names) or is_header(names, after):
            return at + (is_header(below, []) and not is_header(names, []))  # It only grouped them.
        # A title that fills its row has an empty row after it, or the header and nothing like it.
        is_title = is_header(below, []) and is_header(below, after[1:])
        is_title = is_title and all(row[-1] != cells[-1] for row in after)
        if width > 1 and rows[at + 1 : at + 2] and rows[at + 1][0] == line + 1 and not is_title:
            break
    return None


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Whether a row is the header of a file that was appended, perhaps with a byte-order mark."""
    if len(cells) != len(header) or (len(cells) > 1 and cells[1].lower() != header[1]):
        return False
    return [cell.lower().strip('\ufeff"') for cell in cells] == header
