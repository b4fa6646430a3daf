"""The one reader of tables: CSV and its kin, JSON Lines, and the records of a TFDS set."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import regex

from seqjax import schema
from seqjax.data import generated, sources, tfds
from seqjax.data.codec import clean
from seqjax.data.delimited import (
    SEPARATORS,
    find_separator,
    split_rows,
    usual_width,
)
from seqjax.data.headers import IsHeader, split_header
from seqjax.errors import InputError

NO_DATA = regex.compile(r"(?i)(((grand|sub) ?)?totals?|sum|mean|average)?:?")
"""The first cell of a row that sums a table up, or gives its units."""


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows of equal width. A cell is text without outer spaces, or a list of such texts.

    Attributes:
      name: of the file, for messages.
      header: the columns' names in lower case, or nothing.
      lines: the line, or record, at which each row starts.
    """

    name: str
    header: list[str]
    rows: list[list[Any]]
    lines: list[int]

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def column(self, index: int) -> list[Any]:
        return [row[index] for row in self.rows]

    def index(self, column: str) -> int:
        """The place of a column, from its name in any case or from its position, counted from 1."""
        if (name := column.strip().lower()) in self.header:
            return self.header.index(name)
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise InputError(f"{self.name} has no column {column!r}; it has {self.columns}")

    @property
    def columns(self) -> str:
        """The columns in words."""
        return (
            ", ".join(name[:30] for name in self.header)[:250]
            or f"no header, and the positions 1 to {self.width}"
        )

    def names(self, columns: Sequence[int]) -> list[str]:
        """As `data.columns` would give them."""
        return [(self.header and self.header[at]) or str(at + 1) for at in columns]

    def named(self, columns: Sequence[int]) -> str:
        return f"the column{'s' * (len(columns) > 1)} {', '.join(self.names(columns))[:250]}"

    def fault(self, row: int, what: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]:,}: {what}")


def read_tables(
    source: str, data: schema.Data, is_header: IsHeader, spare: bool = False
) -> Iterator[Table]:
    """The table in each file of a source.

    Args:
      source: anything that `data.train` can name.
      data: its `columns` mark a header; `separator` and `quoting` are found if they are not set.
      is_header: the caller knows which names to expect.
      spare: whether some rows of a tab-separated file may have more cells than the others.
    """
    if source in generated.SETS:
        yield _of_records(source, list(enumerate(generated.SETS[source](), 1)))
    elif source.startswith("builtin:"):
        raise InputError(f"{source} is no table; those built in are {', '.join(generated.SETS)}")
    elif source.startswith("tfds:"):
        yield _of_tfds(source)
    else:
        for name, text in sources.read_whole(source):
            yield parse_table(name, text, data, is_header, spare)


def parse_table(
    name: str, text: str, data: schema.Data, is_header: IsHeader, spare: bool = False
) -> Table:
    """`read_tables`, for the text of one file."""
    if is_json(name, text):
        return _of_json(name, text)
    separator = SEPARATORS[data.separator] if data.separator else find_separator(text)
    rows = split_rows(name, text, separator, data.quoting)
    if not rows:
        raise InputError(f"{name} is empty: it holds no rows")
    width = usual_width(rows)
    header, rows = split_header(name, rows, width, data.columns, is_header)
    if not rows:
        raise InputError(f"{name} has a header, but no rows")
    width = len(header) or width
    for line, cells in rows:
        if len(cells) > width and any(cells[width:]) and not (spare and separator == "\t"):
            raise InputError(
                f"{name}, line {line:,}: {len(cells)} cells where the table has {width}; quote a "
                f"text that holds {separator!r}, or set data.separator"
            )
    even = [cells if len(cells) == width else (cells + [""] * width)[:width] for _, cells in rows]
    return Table(name, header, even, [line for line, _ in rows])


def is_json(name: str, text: str) -> bool:
    return bool(
        regex.search(r"\.(jsonl?|ndjson)(\.\w+)?$", name) or regex.match(r'[\s\[]*\{\s*"', text)
    )


def _of_json(name: str, text: str) -> Table:
    """An object on each line, or one list of objects. Numbers stay as they were written."""
    is_list, records = text.lstrip().startswith("["), []
    for number, line in enumerate([text] if is_list else text.split("\n"), 1):
        try:
            found = json.loads(
                line.strip() or "{}", parse_int=str, parse_float=str, parse_constant=str
            )
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}, line {number:,}: not JSON ({error})") from None
        for place, record in enumerate(found, 1) if is_list else [(number, found)]:
            if not isinstance(record, dict):
                raise InputError(f"{name}, line {place:,}: not a JSON object")
            records += [(place, record)] * bool(record)
    return _of_records(name, records)


def _of_tfds(source: str) -> Table:
    """Class labels get their names, and the supervised input and target come first."""
    info, records, feature = tfds.open_set(source)
    if feature:
        raise InputError(f"{source}: name the features of a table in data.columns")
    first = [key for key in info.supervised_keys or () if isinstance(key, str)]
    names = {
        key: getattr(getattr(info.features[key], "feature", info.features[key]), "names", None)
        for key in (*first, *info.features.keys())
    }

    def cell(value: Any, labels: Sequence[str] | None) -> Any:
        if np.ndim(value):
            return [cell(item, labels) for item in value]
        return (labels[value] if value >= 0 else None) if labels else tfds.as_text(source, value)

    rows = [{key: cell(record[key], labels) for key, labels in names.items()} for record in records]
    return _of_records(source, list(enumerate(rows, 1)))


def _of_records(name: str, records: list[tuple[int, dict[str, Any]]]) -> Table:
    if not records:
        raise InputError(f"{name} is empty: it holds no records")
    lowered = [_flat(record) for _, record in records]
    header = list(dict.fromkeys(key for record in lowered for key in record))
    rows = [[_cell(record.get(key)) for key in header] for record in lowered]
    return Table(name, header, rows, [line for line, _ in records])


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """With keys in lower case. Those of an inner object, such as `translation`, join the others."""
    inner = [item for value in record.values() if isinstance(value, dict) for item in value.items()]
    outer = [item for item in record.items() if not isinstance(item[1], dict)]
    return {key.strip().lower(): value for key, value in inner + outer}


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return [str(_cell(item)) for item in value]
    if isinstance(value, str):
        return clean(value).strip()
    return "" if value is None else json.dumps(value)
