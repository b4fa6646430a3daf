"""CoNLL's columns and CoNLL-U: a word a line, and a blank line after each sentence."""

import dataclasses
import itertools
import logging

import numpy as np
import pyarrow.compute as pc
import regex

from seqjax.data.coded import coded, split_at
from seqjax.data.ragged import Ragged
from seqjax.data.tables import Table
from seqjax.errors import InputError

log = logging.getLogger(__name__)

UNIVERSAL = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_SUFFIX = regex.compile(r"(?i)\.(conll\w*|iob2?|bio)(\.\w+)?$")
_UNIVERSAL_LINE = regex.compile(r"(?m)^ *1(\t([^\t\n]*\t){8}[^\t\n]+|( +\S+){9})[ \t]*$")
_NEIGHBOURS = regex.compile(r"[^\n]\n[^\n]")
_FEW_WORDS = 50
_HEADER = regex.compile(r"(?i)(word|token|form)s?")
_CELL = regex.compile(r"[^ \t]+")


def is_conll(name: str, text: str) -> bool:
    """By the suffix, or else by single words in equal columns, with blank lines between groups."""
    lines = _single_spaced(text[:100_000]).strip().split("\n")[:-1]
    if _SUFFIX.search(name) or _is_universal(text):
        return True
    rows = [_CELL.findall(line) for line in lines if not line.startswith(("# ", "-DOCSTART-"))]
    widths, gaps = {len(row) for row in rows if row}, sum(not row for row in rows)
    return (
        len(widths) == 1 and min(widths) > 1 and 0 < gaps < len(rows) / 2.1 and "{" not in text[:1]
    )


def _is_universal(text: str) -> bool:
    return bool(_UNIVERSAL_LINE.search(text[:100_000])) and bool(
        regex.search(r"\n[ \t]*\n", text + "\n")
    )


def parse_conll(name: str, text: str) -> Table:
    """A row for each sentence, whose cells are lists with an item for each word."""
    universal, (words, lines) = _is_universal(text), _cut(_single_spaced(text))
    filled = lines.lengths > 0
    firsts = np.where(filled, lines.values.take(lines.offsets[:-1], mode="clip"), len(words))

    def starts(pattern: str) -> np.ndarray:
        """Whether each line's first cell is this."""
        return np.array([*map(bool, map(regex.compile(pattern).fullmatch, words)), False])[firsts]

    # In CoNLL-U: a comment, a range of words, an empty node, or the columns' names.
    at = np.flatnonzero(~(starts(r"#.*|\d+[-.]\d+|(?i:id)") & universal))
    widths, hashed = lines.lengths * ~starts("-DOCSTART-"), starts("#")
    at = at[~_comments(widths[at] > 0, hashed[at])]
    if not widths[at].any():
        raise InputError(f"{name} is empty: it holds no words")
    width = len(UNIVERSAL) if universal else int(np.bincount(widths[at])[1:].argmax()) + 1
    at = at[~hashed[at] | (widths[at] == width)]
    filled = widths[at] > 0
    at, sentences = at[filled], np.cumsum(~filled)[filled]
    for line in at[widths[at] != max(width, 2)][:1].tolist():
        raise InputError(
            f"{name}, line {line + 1:,}: {widths[line]} columns where CoNLL needs "
            f"{max(width, 2)}, a word and its tags; a line with a tab is cut at tabs alone"
        )
    cells = np.array(words, object)[lines.take(at).values.reshape(-1, width)]
    header = UNIVERSAL if universal else []
    if not universal and cells[0, -1] not in cells[1:, -1]:  # No other word has this tag.
        is_title = len(at) > _FEW_WORDS and (hashed[at[0]] or sentences[0] != sentences[1])
        if _HEADER.fullmatch(cells[0, 0]):
            header = [cell.lower() for cell in cells[0]]
        elif is_title:
            log.warning("%s: line %d is taken for a title or a comment", name, at[0] + 1)
        if header or is_title:
            cells, at, sentences = cells[1:], at[1:], sentences[1:]
    if not len(cells):
        raise InputError(f"{name} is empty: it holds no words")
    edges, columns = np.flatnonzero(np.diff(sentences, prepend=-1)), cells.T.tolist()
    spans = itertools.pairwise([*edges.tolist(), len(cells)])
    rows = [[column[start:stop] for column in columns] for start, stop in spans]
    return Table(name, header, rows, (at[edges] + 1).tolist())


def _single_spaced(text: str) -> str:
    """Python's csv module can end lines in CR CR LF, which puts a blank line after every line."""
    is_doubled = not _NEIGHBOURS.search(text) and "\n\n\n\n" in text.strip()
    return text.replace("\n\n", "\n") if is_doubled else text


def _cut(text: str) -> tuple[list[str], Ragged]:
    """The distinct cells, and those of each line. Tabs part a line's cells, or else spaces."""
    lines = split_at(text, "\n")
    lines = pc.ascii_trim_whitespace(lines)
    lines = pc.if_else(pc.equal(lines, ""), None, lines)
    cells = pc.ascii_split_whitespace(lines)
    if tabbed := "\t" in text:
        cells = pc.if_else(pc.match_substring(lines, "\t"), pc.split_pattern(lines, "\t"), cells)
    words, indices = coded(cells.flatten())
    words = [word.strip() or word.strip(" ") for word in words] if tabbed else words
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    return words, Ragged.of(np.append(indices, [0]), lengths)


def _comments(filled: np.ndarray, hashed: np.ndarray) -> np.ndarray:
    """The lines that start with # before a sentence's first word, if every sentence has one."""
    opens = filled & np.diff(filled, prepend=False)
    before = np.maximum.accumulate(np.where(hashed, -1, np.arange(len(hashed))))
    return hashed & ((before < 0) | ~filled[before]) & (opens.sum() > 1 and hashed[opens].all())


def as_sentences(table: Table) -> Table:
    """The same from a table with a word in each row, or with words and tags between spaces.

    Sentences are told apart by a column such as `sentence_id`, or else by empty rows.
    """
    if not any(map(_HEADER.fullmatch, table.header)) or all(
        " " in row[-1] for row in table.rows[:3]
    ):
        return dataclasses.replace(
            table, rows=[[cell.split() for cell in row] for row in table.rows]
        )
    marks = [at for at, name in enumerate(table.header) if name.startswith("sent")]
    starts, current = [], None
    for n, row in enumerate(table.rows):
        mark = row[marks[0]] or current if marks else table.lines[n] - n
        starts += [n] * (mark != current or not n)
        current = mark
    parts = [table.rows[a:b] for a, b in itertools.pairwise([*starts, len(table.rows)])]
    rows = [list(map(list, zip(*part, strict=True))) for part in parts]
    return Table(table.name, table.header, rows, [table.lines[n] for n in starts])
