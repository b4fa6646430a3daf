"""Finding the texts and the label among a table's columns."""

import logging

import regex

from seqjax.data.tables import Table
from seqjax.errors import InputError

log = logging.getLogger(__name__)

_LABELS = (
    *("gold_label", "label", "labels", "class", "category", "sentiment", "target", "is_duplicate"),
    *("ner_tags", "upos", "tags", "tag", "polarity", "intent", "topic", "y"),
)
_TEXTS = (
    *(("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2")),
    *(
        ("question", "sentence"),
        ("text_a", "text_b"),
        ("text", "text_pair"),
        ("text", "hypothesis"),
        ("text1", "text2"),
        ("#1 string", "#2 string"),
    ),
    *((name,) for name in ("tokens", "words", "form", "token", "word", "text", "sentence")),
    *((name,) for name in ("review", "content", "comment", "message", "tweet", "utterance")),
)
_KNOWN = {*_LABELS, *(name for names in _TEXTS for name in names)}
_NUMBER = regex.compile(r"[-+]?\d+([.,]\d*)?")
_SAMPLE, _FEW = 5000, 20


def is_header(names: list[str], rows: list[list[str]]) -> bool:
    """By its names; or by a cell that is new to a column of numbers, or of a few common values."""
    columns = [[row[at].lower() for row in rows if at < len(row)] for at in range(len(names))]
    if any(
        name in _KNOWN and name not in column for name, column in zip(names, columns, strict=True)
    ):
        return True
    for name, column in zip(names, columns, strict=True):
        numbers = len(column) > 1 and all(map(_NUMBER.fullmatch, column))
        common = (
            column
            and min(map(column.count, list(set(column))[:_FEW])) >= _FEW
            and len(set(column)) < _FEW
        )
        if name and name not in column and (not _NUMBER.fullmatch(name) if numbers else common):
            return all(len(name.split()) <= 3 for name in names)
    return False


def find_columns(table: Table, tagging: bool | None = None) -> list[int]:
    """The text or the two texts, and then the label. Refuses to guess."""
    is_list = [isinstance(cell, list) for cell in table.rows[0]]
    if tagging is None:
        plain = {name for name, listed in zip(table.header, is_list, strict=False) if not listed}
        tagging = not plain & set(_LABELS)
    tagging = tagging and sum(is_list) >= 2
    places = [at for at in range(table.width) if is_list[at] == tagging]
    names = {table.header[at]: at for at in places if table.header}
    texts = next(
        ([names[name] for name in some] for some in _TEXTS if names.keys() >= set(some)), []
    )
    labels = [names[name] for name in _LABELS if name in names][:1]
    if tagging:
        counts = all(
            row[places[0]] == list(map(str, range(1, len(row[places[0]]) + 1)))
            for row in table.rows
        )
        first = places[counts and len(places) > 2]  # The words may come after their numbers.
        return [*(texts or [first]), *(labels or places[-1:])]
    sample = table.rows[:: 1 + len(table.rows) // _SAMPLE]
    columns = {at: [str(row[at]) for row in sample] for at in places}
    texts = texts or [at for at in places if at not in labels and _is_text(columns[at])]
    if not labels:
        others = [at for at in places if at not in texts and _is_label(columns[at])]
        numbered = [at for at in others if all(map(_NUMBER.fullmatch, columns[at]))]
        labels = others if len(others) == 1 or names else numbered
        labels = labels or ([1 - texts[0]] if table.width == 2 and len(texts) == 1 else [])
    if table.width == 2 and len(labels) == 1:
        texts = [1 - labels[0]]
    if len(labels) != 1 or len(texts) not in (1, 2):
        missing = "the label" if len(labels) != 1 else "the text"
        raise InputError(
            f"cannot tell which column of {table.name} is {missing}; it has {table.columns}. Name "
            "the text, any second text and the label, as in --config.data.columns=2,1"
        )
    if unused := [at for at in places if at not in texts + labels and _is_text(columns[at])]:
        log.warning(
            "Warning: the text in %s of %s is not used; see data.columns",
            table.named(unused),
            table.name,
        )
    return [*texts, *labels]


def _is_text(cells: list[str]) -> bool:
    worded = sum(" " in cell or (len(cell) > 4 and not cell.isascii()) for cell in cells)
    return worded > len(cells) / 2 and len(set(cells)) > min(len(cells) / 10, 4 * _FEW)


def _is_label(cells: list[str]) -> bool:
    filled = sum(map(bool, cells)) > 0.9 * len(cells)
    return filled and 2 <= len(set(cells)) <= max(len(cells) / 2, 2)
