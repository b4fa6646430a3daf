"""Putting the rows of a series in time order."""

import datetime
from typing import Any

import dateutil.parser
import numpy as np
import regex

from seqjax.data.tables import Table
from seqjax.errors import InputError

_DAY_AND_MONTH = regex.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d")
_WEEK = regex.compile(r"\d{4}-W\d\d(-\d)?", regex.ASCII)
_ISO = regex.compile(r"\d{4}-(0\d|1[012])-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?", regex.ASCII)
_EPOCH = datetime.datetime(1970, 1, 1)
_DATE = regex.compile(r"\d+[-/.:]\d+[-/.:]\d|\d{4}-\d\d$|\d\d?[/:]\d\d|\p{L}{3}.*\d\d|\d.*\p{L}{3}")


def is_date(cell: Any) -> bool:
    return _seconds(str(cell), False) is not None


def date_readings(table: Table, at: int) -> list[np.ndarray]:
    """A column of dates in seconds, with the month first and with the day first, if it can be."""
    cells = list(map(str, table.column(at)))
    readings = [[_seconds(cell, day_first) for cell in cells] for day_first in (False, True)]
    if None in readings[0]:
        row = readings[0].index(None)
        raise table.fault(row, f"{cells[row][:40]!r} is no date")
    parts = [found.groups() for cell in cells if (found := _DAY_AND_MONTH.match(cell))]
    possible = [all(int(part[month]) <= 12 for part in parts) for month in (0, 1)]
    if not any(possible):
        raise InputError(f"some dates of {table.name} have the day first, and some the month")
    return [np.array(times) for times, fits in zip(readings, possible, strict=True) if fits]


def time_order(table: Table, readings: list[np.ndarray]) -> np.ndarray:
    """The rows from the oldest on. A reading in which they only rise or fall is the right one."""
    steady = [times for times in readings if is_steady(times)]
    orders = [np.argsort(times, kind="stable") for times in steady or readings]
    if len(repeats := np.flatnonzero(np.diff((steady or readings)[0][orders[0]]) == 0)):
        raise table.fault(
            orders[0][repeats[0] + 1], "this time is in an earlier row too; give one series"
        )
    if not np.array_equal(orders[0], orders[-1]):
        raise InputError(
            f"the dates of {table.name} may have the day or the month first; write them as "
            "2027-01-31"
        )
    return orders[0]


def is_steady(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def _seconds(cell: str, day_first: bool) -> float | None:
    if not (_DATE.match(cell) or _WEEK.fullmatch(cell)):
        return None
    try:
        if _ISO.fullmatch(cell) or _WEEK.fullmatch(cell):  # Far faster, and it knows weeks.
            found = datetime.datetime.fromisoformat(cell)
        else:
            day_first &= not cell[:4].isdigit()
            found = dateutil.parser.parse(cell, default=_EPOCH, dayfirst=day_first)
        return found.replace(tzinfo=found.tzinfo or datetime.UTC).timestamp()
    except (ValueError, OverflowError):
        return None
