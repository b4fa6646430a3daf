"""Labelled data: a label for each text or pair of texts, or a tag for each word."""

import collections
import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import regex

from seqjax import files, schema
from seqjax.allocator import no_collection
from seqjax.data import sources
from seqjax.data.codec import Codec
from seqjax.data.columns import find_columns, is_header
from seqjax.data.conll import as_sentences, is_conll, parse_conll
from seqjax.data.corpus import learn_codec
from seqjax.data.splits import digest, read_splits, tokenising
from seqjax.data.tables import NO_DATA, Table, is_json, parse_table, read_tables
from seqjax.data.wordpiece import CLS, MASK
from seqjax.errors import InputError
from seqjax.folder import TASK_FILE
from seqjax.groups import group

log = logging.getLogger(__name__)

MAX_LABELS = 5000
_SPREADSHEET = regex.compile(
    r'(?i)\s*([^\t\n]*[,;])?"?(word|token|text|sentence)s?"?[,;][^\t\n]*\n'
)
"""The header of tagged words in a CSV file."""
_WHOLE_NUMBER = regex.compile(r"(-?\d+)(?:[.,]0+|(?:\.0+)?[eE]\+?0+)")


class Example(NamedTuple):
    """One text or two, with one label; or the words of a sentence, with a label each."""

    inputs: tuple[str, ...]
    labels: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Scheme:
    """What the training data looks like. `columns` are names, or positions if it has no header."""

    tagging: bool
    columns: list[str]
    width: int
    labels: list[str] = dataclasses.field(default_factory=list)

    @property
    def pairs(self) -> bool:
        return len(self.columns) == 3

    def read(self, source: str, data: schema.Data) -> list[Example]:
        """Other data of this kind. A tag that training lacks is named, and counts as missed."""
        examples, found = read_examples(source, data, self.tagging, self)
        if (found.tagging, found.pairs) != (self.tagging, self.pairs):
            raise InputError(f"{source} holds {found.kind}, but the training data {self.kind}")
        if unseen := sorted({label for x in examples for label in x.labels} - set(self.labels)):
            message = f"{source} has labels that the training data lacks: {_listed(unseen)}"
            if not self.tagging:
                raise InputError(f"{message} (it has {_listed(self.labels)})")
            log.warning("Warning: %s; they count as missed", message)
        return examples

    @property
    def kind(self) -> str:
        return (
            "tagged words" if self.tagging else "pairs of texts" if self.pairs else "single texts"
        )


@dataclasses.dataclass(frozen=True)
class Labelled:
    key: str
    examples_hash: str
    codec: Codec
    scheme: Scheme
    splits: dict[str, list[Example]]

    def store(self, folder: Path) -> None:
        self.codec.save(folder)
        files.write_json(folder / TASK_FILE, dataclasses.asdict(self.scheme))

    def describe(self) -> dict[str, Any]:
        examples = {split: len(some) for split, some in self.splits.items()}
        return self.codec.describe() | {"examples": examples, "examples_hash": self.examples_hash}


def load_labelled(
    tagging: bool | None,
    data: schema.Data,
    base: Codec | None = None,
    more_words: tuple[str, ...] = (),
) -> Labelled:
    """The examples that a config describes.

    Args:
      tagging: whether words are tagged, or texts labelled. None goes by the data.
      data: the settings.
      base: a tokenizer and a vocabulary to use, in place of new ones.
      more_words: join a new vocabulary, though the training data may lack them.
    """
    whole, scheme = read_examples(data.train, data, tagging)
    if tagging not in (None, scheme.tagging):
        other = "tag_rnn" if scheme.tagging else "classify_rnn"
        raise InputError(f"{data.train} holds {scheme.kind}; use {other} or bert_finetune")
    labels = sorted({label for example in whole for label in example.labels}, key=_natural)
    if not 2 <= len(labels) <= MAX_LABELS:
        raise InputError(
            f"column {scheme.columns[-1]} of {data.train} needs from 2 to {MAX_LABELS:,} different "
            f"labels, and has {len(labels):,} ({_listed(labels)}); see data.columns"
        )
    scheme = dataclasses.replace(scheme, labels=labels)
    if not scheme.tagging:
        _check_classes(data.train, whole, labels)
    log.info(
        "Read %s from the columns %s; labels: %s",
        scheme.kind,
        ", ".join(scheme.columns),
        _listed(labels),
    )
    splits = read_splits(
        data, lambda s: whole if s == "train" else scheme.read(getattr(data, s), data)
    )
    if not (codec := base):
        codec, _ = learn_codec(
            data, [" ".join(example.inputs) for example in splits["train"]], None
        )
        wanted = (word.lower() if data.lowercase else word for word in more_words)
        codec = codec.with_words(
            [CLS, MASK, *(wanted if data.tokenizer in ("whitespace", "word") else ())]
        )
    examples_hash = digest([list(map(tuple, splits[split])) for split in schema.SPLITS])
    return Labelled(digest(examples_hash, tokenising(data)), examples_hash, codec, scheme, splits)


def _check_classes(name: str, examples: list[Example], labels: list[str]) -> None:
    """Refuses what would quietly become a class of its own, and warns of what may be a slip."""
    for alike in group(labels, str.casefold).values():
        if alike[1:]:
            raise InputError(f"{name} has labels that differ only in case: {_listed(alike)}")
    if (
        len(labels) > 20
        and all(regex.fullmatch(r"[-+]?[\d.,]+", x) for x in labels)
        and "." in "".join(labels)
    ):
        raise InputError(f"the labels of {name} are scores ({_listed(labels)}), not classes")
    counts = collections.Counter(example.labels[0] for example in examples)
    lone = [label for label in labels if counts[label] == 1]
    for example in examples[0], examples[-1]:
        if example.labels[0] in lone and NO_DATA.fullmatch(example.inputs[0]):
            raise InputError(
                f"{name} has a row of totals or units, labelled {example.labels[0]!r}; remove it"
            )
    if lone and len(examples) >= 10 * len(labels):
        log.warning("Warning: %s has labels that occur once: %s", name, _listed(lone))
    if (empty := sum(not all(example.inputs) for example in examples)) == len(examples):
        raise InputError(f"every text of {name} is empty; see data.columns")
    if empty:
        log.warning(f"{empty:,} training examples have an empty text, and are kept")


@no_collection()
def read_examples(
    source: str, data: schema.Data, tagging: bool | None, like: Scheme | None = None
) -> tuple[list[Example], Scheme]:
    """The examples of a source, and its scheme. Files that fit `like` use its columns."""
    examples: list[Example] = []
    for table in _tables(source, data, tagging):
        columns = (
            list(map(table.index, data.columns))
            or _like(table, like)
            or find_columns(table, tagging)
        )
        tags = isinstance(table.rows[0][columns[-1]], list)
        if len(set(columns)) != len(columns) or len(columns) not in (2, 3 - tags):
            raise InputError(
                "data.columns must name the text, any second text, and then the label; "
                f"{table.name} has {table.columns}"
            )
        found = Scheme(tags, table.names(columns), table.width)
        if examples and like and (found.tagging, found.pairs) != (like.tagging, like.pairs):
            raise InputError(
                f"{table.name} holds {found.kind}, but the files before it {like.kind}"
            )
        like = like or found
        kept = list(range(len(table.rows)))
        if source.startswith("tfds:"):
            kept = [n for n in kept if table.rows[n][columns[-1]]]
        if not kept:
            raise InputError(f"no record of {source} has a label")
        if len(kept) < len(table.rows):
            log.warning(
                f"{source}: {len(table.rows) - len(kept):,} records have no label, and are left out"
            )
        examples += (_tagged if tags else _classed)(table, kept, columns)
    return examples, found


def _tables(source: str, data: schema.Data, tagging: bool | None) -> Iterator[Table]:
    if source.startswith(("builtin:", "tfds:")):
        yield from read_tables(source, data, is_header)
        return
    for name, text in sources.read_whole(source):
        if is_json(name, text) or not (tagging or (tagging is None and is_conll(name, text))):
            yield parse_table(name, text, data, is_header)
        elif _SPREADSHEET.match(text):
            yield as_sentences(parse_table(name, text, data, is_header))
        else:
            yield parse_conll(name, text)


def _like(table: Table, like: Scheme | None) -> list[int]:
    if like and all(
        name in table.header or (name.isdecimal() and table.width == like.width)
        for name in like.columns
    ):
        return list(map(table.index, like.columns))
    return []


def _tagged(table: Table, rows: list[int], columns: list[int]) -> Iterator[Example]:
    for row in rows:
        words, tags = (table.rows[row][at] for at in columns)
        words = words if isinstance(words, list) else words.split()
        if len(words) != len(tags) or not words or isinstance(tags, str):
            raise table.fault(row, f"{len(words)} words, but {len(tags)} tags")
        if not all(tags):
            raise table.fault(row, "the label is missing")
        yield Example(tuple(words), tuple(tags))


def _classed(table: Table, rows: list[int], columns: list[int]) -> Iterator[Example]:
    *sides, cells = ([table.rows[row][at] for row in rows] for at in columns)
    texts = ([x if isinstance(x, str) else " ".join(x) for x in side] for side in sides)
    if "" in (cells := list(map(str, cells))):
        raise table.fault(rows[cells.index("")], "the label is missing")
    labels = {x: (whole[1] if (whole := _WHOLE_NUMBER.fullmatch(x)) else x,) for x in set(cells)}
    return map(Example, zip(*texts, strict=True), map(labels.__getitem__, cells))


def _natural(label: str) -> tuple[int, str]:
    return (int(label) if regex.fullmatch(r"-?[0-9]{1,18}", label) else 0), label


def _listed(labels: list[str]) -> str:
    return ", ".join(repr(label[:30]) for label in labels[:8]) + ", …" * (len(labels) > 8)
