"""The axes of a sweep: lists and ranges of values, which may be zipped or conditional."""

import dataclasses
import math
import re
from typing import Any, NamedTuple

from seqjax.config import DEFAULTS, Settings, check_keys, convert, flatten
from seqjax.errors import InputError
from seqjax.schema import Config

_RANGE = re.compile(r"(log_?)?(uniform|int)\((.*)\)")


class Range(NamedTuple):
    """The numbers from `low` to `high`, both included."""

    low: float
    high: float
    log: bool
    integer: bool

    def at(self, quantile: float) -> float:
        """The value below which this share of the draws falls."""
        low, high = self.low, self.high + self.integer
        value = low * (high / low) ** quantile if self.log else low + (high - low) * quantile
        return self.rounded(value)

    def rounded(self, value: float) -> float:
        """Values name folders, so they keep only the digits that tell draws apart."""
        if self.integer:
            return int(min(value, self.high))
        width = min(self.high - self.low, value) if self.log else self.high - self.low
        return min(max(round(value, 2 - math.floor(math.log10(width))), self.low), self.high)


@dataclasses.dataclass(frozen=True)
class Axis:
    """What `sweep.NAME` declares. The name is `KEY`, `KEY+KEY` (zipped), or either with
    `@KEY:VALUE` (only where that key has that value).

    Attributes:
      rows: a value for each key, in each row. Empty for a range.
    """

    name: str
    keys: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...] = ()
    range: Range | None = None
    condition: tuple[str, str] | None = None

    def applies(self, settings: Settings) -> bool:
        """Whether a point with these settings takes a value from this axis."""
        if not self.condition:
            return True
        key, wanted = self.condition
        now, then = (flatten(convert(Config, {key: v}))[key] for v in (settings[key], wanted))
        return now == then


def keys_of(name: str) -> tuple[str, ...]:
    """The keys that an axis of this name sets."""
    return tuple(name.partition("@")[0].split("+"))


def parse_axis(name: str, values: Any) -> Axis:
    """The axis for `sweep.NAME = values`: a tuple, or a range such as "loguniform(1e-4,0.1)"."""
    keys, (_, conditional, when) = keys_of(name), name.partition("@")
    key, colon, wanted = when.partition(":")
    if conditional and not colon:
        raise InputError(f"sweep.{name} needs a condition of the form @KEY:VALUE")
    check_keys([*keys, key] if conditional else keys, DEFAULTS)
    axis = Axis(name, keys, condition=(key, wanted) if conditional else None)

    listed = values if isinstance(values, tuple) else (values,)
    if ranges := [m for v in listed if isinstance(v, str) and (m := _RANGE.fullmatch(v))]:
        if len(listed) > 1 or len(keys) > 1:
            raise InputError(f"sweep.{name}: a range stands alone, and serves one key")
        return dataclasses.replace(axis, range=_range(name, ranges[0]))
    if not isinstance(values, tuple) or not values:
        raise InputError(f"sweep.{name} needs a list of values or a range, not {values!r}")
    rows = values if len(keys) > 1 else tuple((value,) for value in values)
    for row in rows:
        if not isinstance(row, tuple) or len(row) != len(keys):
            raise InputError(f"sweep.{name} needs rows of {len(keys)} values, not {row!r}")
    return dataclasses.replace(axis, rows=rows)


def _range(name: str, text: re.Match[str]) -> Range:
    log, integer = bool(text[1]), text[2] == "int"
    try:
        low, high = map(int if integer else float, text[3].split(","))
    except ValueError:
        kind = "whole numbers" if integer else "numbers"
        raise InputError(f"sweep.{name}={text[0]} needs two {kind}: LOW,HIGH") from None
    if not -math.inf < low < high < math.inf:
        raise InputError(f"sweep.{name}={text[0]} is an empty range: LOW must be below HIGH")
    if log and low <= 0:
        raise InputError(f"sweep.{name}={text[0]} is logarithmic, so LOW must be above 0")
    return Range(low, high, log, integer)
