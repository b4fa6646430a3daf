"""Finding the sentences and the documents of a text."""

import itertools
from collections.abc import Iterable, Iterator

import regex

from seqjax.data import sources

_HEADING = regex.compile(r" *((?:= ?)+)[^=].*= *")
_ABBREVIATIONS = "Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|No|Gen|Gov|Sen|Rep|vs|e\\.g|i\\.e|\\p{Lu}"
_END = regex.compile(
    r"(?<= [.!?](?: [\"'”’)])?) +(?![\"'”’)](?: |$))"  # Tokenised text.
    rf"|(?<=[^ ][.!?][\"'”’)]?)(?<!\b(?:{_ABBREVIATIONS})\.) +(?=[\"'“‘(]?[\p{{Lu}}\p{{Lo}}])"
    r"|(?<=[。！？][”’」』]?)(?![”’」』。！？])"
)
_LOOK_AHEAD = 10


def sentence_blocks(source: str) -> Iterator[str]:
    """A source with each sentence on a line, and a blank line after each document.

    A sentence ends at its punctuation, or with its line. A document ends with its file or at a
    blank line. But a file that starts with a WikiText title, ` = Title = ` between blank lines, is
    cut at such titles alone, and its headings are left out.
    """
    for _, blocks in sources.read_files(source):
        lines = _lines(blocks)
        head = list(itertools.islice(lines, _LOOK_AHEAD))
        wiki = _HEADING.fullmatch(next((line for line in head if line.strip()), ""))
        lines = itertools.chain(head, lines)
        lines = _articles(lines) if wiki else lines
        while some := list(itertools.islice(lines, 2000)):
            yield "".join(_END.sub("\n", line.strip()).strip() + "\n" for line in some)
        yield "\n"


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    """A line that is longer than a block comes in parts."""
    rest = ""
    for block in blocks:
        *lines, rest = (rest + block).split("\n")
        yield from lines
        if len(rest) > sources.BLOCK:
            yield rest
            rest = ""


def _articles(lines: Iterable[str]) -> Iterator[str]:
    before, line = "", ""
    for after in itertools.chain(lines, [""]):
        heading = not (before.strip() or after.strip()) and _HEADING.fullmatch(line)
        if heading and heading[1].count("=") == 1:
            yield ""
        elif line.strip() and not heading:
            yield line
        before, line = line, after
