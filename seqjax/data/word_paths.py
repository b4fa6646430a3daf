"""Files that place words in a hierarchy, such as Brown clusters or WordNet's hypernyms."""

import csv
import logging

import regex

from seqjax.data import sources
from seqjax.data.vocabulary import Vocabulary
from seqjax.errors import InputError

log = logging.getLogger(__name__)

WordPaths = tuple[tuple[str, ...], ...]

_FIRST_SEPARATOR = regex.compile(r"[^\s,;]*([,;])")
_HEADER = regex.compile(r"(?i)(paths?|bits|cluster|class) (word|token)")
_BITS = regex.compile("[01]+")


def read_word_paths(source: str, vocabulary: Vocabulary, lowercase: bool) -> WordPaths:
    """The path of each word, from rows of `PATH WORD` or `PATH WORD COUNT`.

    If every path is a string of bits, each bit is a level. Otherwise slashes part the levels.
    Words that the file lacks get the empty path. With `lowercase`, a word that the file has in
    lower case takes that row before other spellings'.
    """
    paths: dict[str, str] = {}
    for number, path, word in _rows(source):
        if paths.setdefault(word, path) != path:
            raise InputError(f"{source}, line {number}: {word!r} has a second path; keep one")
    if lowercase:
        paths = {word.lower(): path for word, path in reversed(paths.items())} | paths
    known = {word: paths[word] for word in vocabulary.words if word in paths}
    if not known:
        raise InputError(
            f"{source} has no word of the vocabulary; lines should be PATH, a tab, WORD"
        )
    level = logging.WARNING if 2 * len(known) < len(vocabulary) else logging.INFO
    log.log(level, "%s places %d of the %d words", source, len(known), len(vocabulary))
    split = tuple if all(map(_BITS.fullmatch, known.values())) else lambda path: path.split("/")
    return tuple(tuple(split(known[word])) if word in known else () for word in vocabulary.words)


def _rows(source: str) -> list[tuple[int, str, str]]:
    """The line number, path and word of each row. A header, and all above it, is no row."""
    lines = "".join(sources.read_blocks(source)).split("\n")
    table = [[cell.strip() for cell in _cells(line)] for line in lines]
    headers = (n for n, cells in enumerate(table[:10], 1) if _HEADER.fullmatch(" ".join(cells[:2])))
    start, rows = next(headers, 0), []
    for number, cells in enumerate(table[start:], start + 1):
        if len(cells) > 1 and all(cells[:2]) and not any(cells[3:]):
            rows.append((number, cells[0], cells[1]))
        elif any(cells):
            found = lines[number - 1][:60]
            raise InputError(f"{source}, line {number}: expected PATH, a tab, WORD: {found!r}")
    # One stray row would turn every string of bits into a plain label.
    if len(rows) > 2 and [row for row in rows if not row[1].isdigit()] == rows[:1]:
        raise InputError(f"{source}, line {rows[0][0]} looks like a title; remove it")
    return rows


def _cells(line: str) -> list[str]:
    """Splits at tabs, commas, semicolons or spaces. Between tabs, a lone quote is a word."""
    if "\t" in line:
        quoted = line.startswith('"') or '""""' in line
        return next(csv.reader([line], delimiter="\t")) if quoted else line.split("\t")
    separator = _FIRST_SEPARATOR.match(line)
    return next(csv.reader([line], delimiter=separator[1])) if separator else line.split()
