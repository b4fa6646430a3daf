"""Numbers from a table: a series in time, or points (x, y)."""

import dataclasses
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import regex

from seqjax import files, schema
from seqjax.data.splits import digest, read_splits
from seqjax.data.tables import NO_DATA, Table, read_tables
from seqjax.data.times import date_readings, is_date, is_steady, time_order
from seqjax.errors import InputError
from seqjax.folder import TASK_FILE

log = logging.getLogger(__name__)

MAX_POINTS = 100_000
_NUMBER = regex.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", regex.ASCII)
_THOUSANDS = regex.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED = regex.compile(r"[-+]?[1-9]\d{0,2}(?=([.,'\s]))(\1\d{3})+((?!\1)[.,]\d+)?")
_TIMES = ("date", "datetime", "time", "timestamp")
_MISSING = regex.compile(r"n/?a|nan|null|none|[-+]?inf(inity)?|#.*[!?]|#n/a|-")


@dataclasses.dataclass(frozen=True)
class Numbers:
    """The splits of a series, or of points.

    Attributes:
      splits: each [N, columns].
      facts: `mean` and `spread` of each training column; for points, also the training `points`.
    """

    key: str
    splits: dict[str, np.ndarray]
    facts: dict[str, Any]

    @classmethod
    def of(cls, splits: dict[str, np.ndarray], **facts: Any) -> "Numbers":
        train, key = splits["train"], digest({split: x.tolist() for split, x in splits.items()})
        spread = np.where(train.std(0) > 0, train.std(0), 1)
        return cls(
            key, splits, {"mean": train.mean(0).tolist(), "spread": spread.tolist(), **facts}
        )

    def store(self, folder: Path) -> None:
        files.write_json(folder / TASK_FILE, self.facts)

    def describe(self) -> dict[str, Any]:
        return {
            "examples": {split: len(x) for split, x in self.splits.items()},
            "examples_hash": self.key,
        }


def load_points(data: schema.Data) -> Numbers:
    rows = read_splits(data, lambda split: read_numbers(getattr(data, split), data, 2).tolist())
    if not 2 <= len(rows["train"]) <= MAX_POINTS:
        raise InputError(
            f"kernel regression takes from 2 to {MAX_POINTS:,} training points, not "
            f"{len(rows['train']):,}"
        )
    return Numbers.of({split: np.array(some) for split, some in rows.items()}, points=rows["train"])


def load_series(data: schema.Data) -> Numbers:
    """A split that is not named is cut from the end of the training series: the test split last."""
    named = (split for split in schema.SPLITS if getattr(data, split))
    splits = {split: read_numbers(getattr(data, split), data, 1) for split in named}
    size = math.ceil((data.holdout or 0) * len(splits["train"]))
    for split in ("test", "valid"):
        if split not in splits:
            splits["train"], splits[split] = np.split(splits["train"], [-size])
    if not len(splits["train"]):
        raise InputError(f"{data.train} is too short to fill three splits")
    return Numbers.of(splits)


def read_numbers(source: str, data: schema.Data, count: int) -> np.ndarray:
    """[N, count]. A series is put in time order."""
    if len(data.columns) not in (0, count, 2):
        raise InputError(
            f"data.columns must name {'the series, after any time' if count == 1 else 'x and y'}"
        )
    if count == 1 and source.startswith("tfds:") and len(data.columns) != 2:
        raise InputError(
            f"the records of {source} are shuffled: name a time and the series in data.columns"
        )
    parts = []
    for table in read_tables(source, data, _is_header):
        columns = list(map(table.index, data.columns)) or _find(table, count)
        if (last := str(table.rows[-1][0])) and NO_DATA.fullmatch(last):
            raise table.fault(-1, "a row of totals is no data; remove it")
        values = np.column_stack([_column(table, at) for at in columns[-count:]])
        log.info("Read %s of %s", table.named(columns), table.name)
        parts.append(values[_order(table, columns)] if count == 1 else values)
    return np.concatenate(parts)


def _is_header(names: list[str], rows: list[list[str]]) -> bool:
    """Words alone, with numbers below."""
    values = (_is_number(name) or is_date(name) or _MISSING.fullmatch(name) for name in names)
    return not any(values) and any(_is_number(cell) for row in rows[:10] for cell in row)


def _is_number(cell: Any) -> bool:
    return bool(_NUMBER.fullmatch(_ungrouped(str(cell))))


def _ungrouped(cell: str) -> str:
    """Without its marks of thousands, where a decimal mark or their kind leaves no doubt."""
    found = _GROUPED.fullmatch(cell)
    certain = found and (found[3] or found[1] not in ".," or len(found.captures(2)) > 1)
    return cell.replace(found[1], "") if found and certain else cell


def _order(table: Table, columns: list[int]) -> np.ndarray:
    """By the time that is named; or else by a column of dates, or one of numbers that are times."""
    others = columns[:-1] or [at for at in range(table.width) if at != columns[0]]
    if dated := [
        at for at in others if is_date(table.rows[0][at]) and not _is_number(table.rows[0][at])
    ]:
        if columns[1:] or not dated[1:]:
            return time_order(table, date_readings(table, dated[0]))
    elif times := [at for at in others if columns[1:] or _is_time(table, at)]:
        return time_order(table, [_column(table, times[0])])
    if unused := [at for at in others if table.header and table.header[at] in _TIMES]:
        log.warning("Warning: %s is not sorted by %s", table.name, table.named(unused))
    if gaps := np.count_nonzero(np.diff(table.lines) > 1):
        log.warning(
            "Warning: %s has empty rows in %d places, which are not taken for gaps",
            table.name,
            gaps,
        )
    return np.arange(len(table.rows))


def _is_time(table: Table, at: int) -> bool:
    """Numbers that never repeat, under a name such as `date`; or in order, in the first column."""
    if not all(map(_is_number, cells := table.column(at))):
        return False
    named = bool(table.header) and table.header[at] in _TIMES
    return (named and len(set(cells)) == len(cells)) or (not at and is_steady(_column(table, at)))


def _find(table: Table, count: int) -> list[int]:
    columns = [table.column(at) for at in range(table.width)]
    found = [at for at, cells in enumerate(columns) if sum(map(_is_number, cells)) > len(cells) / 2]
    if len(found) == count + 1 and found[0] == 0 and _is_time(table, 0):  # A time or an index.
        found = found[1:]
    if len(found) != count:
        raise InputError(
            f"{table.name} has {len(found)} columns of numbers, and {count} must be named in "
            f"data.columns; it has {table.columns}"
        )
    return (
        found[::-1] if [table.header[at] for at in found if table.header] == ["y", "x"] else found
    )


def _column(table: Table, at: int) -> np.ndarray:
    cells = [_ungrouped(str(cell)) for cell in table.column(at)]
    with_comma = [row for row, cell in enumerate(cells) if "," in cell]
    if with_comma and all(_THOUSANDS.fullmatch(cells[row]) for row in with_comma):
        raise table.fault(
            with_comma[0],
            f"the comma in {cells[with_comma[0]]} may mark decimals or thousands; write it with a "
            "point, or none",
        )
    values = np.array(
        [float(x.replace(",", ".")) if _NUMBER.fullmatch(x) else np.nan for x in cells]
    )
    for row in np.flatnonzero(~(np.abs(values) < 1e100))[:1].tolist():
        raise table.fault(row, f"{cells[row][:40]!r} is not a finite number")
    return values
