"""Parallel text: pairs of a source and a target."""

import dataclasses
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex

from seqjax import files, schema
from seqjax.data.codec import Codec
from seqjax.data.corpus import learn_codec
from seqjax.data.ragged import Ragged
from seqjax.data.sources import read_lines
from seqjax.data.splits import digest, read_splits, tokenising
from seqjax.data.tables import Table, read_tables
from seqjax.data.vocabulary import Vocabulary
from seqjax.errors import InputError
from seqjax.folder import SOURCE_FOLDER, TASK_FILE

log = logging.getLogger(__name__)

SPARE_TOKENS = 10
"""An output may have this many tokens more than its source's length accounts for."""

_SOURCE = regex.compile(r"(source|src|input|question|original)([ _]\w+)?")
_TARGET = regex.compile(r"(target|tgt|trg|output|answer|translation|reference)([ _]\w+)?")
_LANGUAGES = regex.compile(
    "en|fr|de|es|it|pt|nl|ru|zh|ja|ko|ar|cs|ro|eng|fra|deu|spa|english|french|german|spanish|italian"
    "|portuguese|dutch|russian|chinese|japanese|korean|arabic|czech|romanian"
    "|deutsch|englisch|französisch|français|anglais|allemand|español|inglés"
)

Pair = tuple[str, str]


class Encoded(NamedTuple):
    """Each sequence ends in `<eos>`."""

    sources: Ragged
    targets: Ragged


@dataclasses.dataclass(frozen=True)
class Parallel:
    """Encoded training pairs, and the other splits as text.

    Attributes:
      columns: the names in the training table's header, by which other tables are read.
      length_ratio: with `SPARE_TOKENS`, the longest output for a source's length.
    """

    key: str
    examples_hash: str
    source: Codec
    target: Codec
    train: Encoded
    splits: dict[str, list[Pair]]
    half_empty: int
    columns: list[str]
    length_ratio: float

    @property
    def vocabulary(self) -> Vocabulary:
        return self.target.vocabulary

    def store(self, folder: Path) -> None:
        self.target.save(folder)
        self.source.save(folder / SOURCE_FOLDER)
        files.write_json(
            folder / TASK_FILE, {"length_ratio": self.length_ratio, "columns": self.columns}
        )

    def describe(self) -> dict[str, Any]:
        examples = {"train": len(self.train.sources)} | {s: len(x) for s, x in self.splits.items()}
        return self.target.describe() | {"examples": examples, "examples_hash": self.examples_hash}


def load_parallel(
    data: schema.Data, target: Codec | None = None, source: Codec | None = None
) -> Parallel:
    """The pairs that a config describes. Given codecs are used in place of new ones."""
    half_empty = 0
    columns: list[str] = []

    def read(split: str) -> list[Pair]:
        nonlocal half_empty
        pairs = read_pairs(getattr(data, split), getattr(data, f"{split}_target"), data, columns)
        if split != "train":
            return pairs
        if not (whole := [pair for pair in pairs if all(pair)]):
            raise InputError(f"{data.train} has no pair with both sides")
        if half_empty := sum(map(any, pairs)) - len(whole):
            log.warning(f"{half_empty:,} training pairs have an empty side, and are left out")
        return whole

    splits = read_splits(data, read)
    examples_hash = digest(splits)
    sources, targets = zip(*splits.pop("train"), strict=True)
    if data.shared_vocabulary:
        target, both = learn_codec(data, sources + targets, target)
        source, train = target, Encoded(*map(both.take, np.split(np.arange(len(both)), 2)))
    else:
        source, source_ids = learn_codec(data, sources, source)
        target, target_ids = learn_codec(data, targets, target)
        train = Encoded(source_ids, target_ids)
    ratios = (train.targets.lengths - SPARE_TOKENS) / train.sources.lengths
    ratio = max(1.0, 1.2 * float(np.quantile(ratios, 0.999, method="higher")))
    key = digest(examples_hash, tokenising(data))
    return Parallel(key, examples_hash, source, target, train, splits, half_empty, columns, ratio)


def read_pairs(
    source: str, target: str | None, data: schema.Data, names: list[str] | None = None
) -> list[Pair]:
    """The lines of two aligned sources, or two columns of a table.

    A table with both `names` in its header is read by those. If there are none, it adds its own.
    """
    if not target:
        names = [] if names is None else names
        tables = read_tables(source, data, lambda row, _: _is_header(row, names), spare=True)
        return [pair for table in tables for pair in _pairs(table, data, names)]
    sides = [[line.strip() for line in read_lines(side)] for side in (source, target)]
    counts = list(map(len, sides))
    for lines in sides:  # Blank lines after the last pair align with nothing.
        while lines and not lines[-1] and (len(lines) > min(counts)):
            lines.pop()
    if len(sides[0]) != len(sides[1]):
        raise InputError(
            f"{source} has {counts[0]:,} lines, but {target} has {counts[1]:,}; aligned files "
            "need the same number"
        )
    if not any(sides[0]):
        raise InputError(f"{source} is empty: it holds no text")
    return list(zip(*sides, strict=True))


def _is_header(row: list[str], names: list[str]) -> bool:
    kinds = _SOURCE, _TARGET, _LANGUAGES
    return (
        len({cell for cell in row if cell in names or any(x.fullmatch(cell) for x in kinds)}) >= 2
    )


def _pairs(table: Table, data: schema.Data, names: list[str]) -> list[Pair]:
    if table.width < 2:
        raise InputError(
            f"{table.name} has one column; parallel text needs two, or the aligned file in "
            "data.SPLIT_target (for `seqjax eval`, in --target)"
        )
    if data.columns and len(data.columns) != 2:
        raise InputError("data.columns must name two columns: the source and the target")
    columns = list(
        map(table.index, names if names and set(names) <= set(table.header) else data.columns)
    )
    for kinds in ((_SOURCE, _TARGET), (_LANGUAGES,)):
        found = [n for kind in kinds for n, name in enumerate(table.header) if kind.fullmatch(name)]
        columns = columns or (found if len(found) == 2 else [])
    if not columns and table.width > 2 and all(str(cell).isdecimal() for cell in table.column(0)):
        raise InputError(
            f"{table.name} starts with a column of numbers; name the source and the target in "
            "data.columns"
        )
    columns = columns or [0, 1]
    log.info("Read %s of %s", table.named(columns), table.name)
    names += table.names(columns) if table.header and not names else []
    if not all(isinstance(cell, str) for index in columns for cell in table.column(index)):
        raise InputError(f"{table.name} holds lists, and no parallel text; it has {table.columns}")
    return list(zip(*map(table.column, columns), strict=True))
