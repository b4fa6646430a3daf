"""Spelling out a model as the bytes of an ARPA file.

A line is a row of pieces, each a word or a few digits, so a block of lines is one gather from a
table of bytes.
"""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from seqjax import threads
from seqjax.data.vocabulary import EOS_ID
from seqjax.models.ngram import NGramModel
from seqjax.models.ngram.trie import ranges, spell

START, END = "<s>", "</s>"

_LINES = 2**13
_DIGITS = 1000
"""A number is a sign with a whole part below this, then two pieces of three decimals."""
_PLUS, _MINUS, _DECIMALS, _TAB, _NEWLINE, _FIRST_WORD = 0, 1000, 2000, 3000, 3001, 3002


def arpa_blocks(model: NGramModel, words: Sequence[str]) -> Iterator[bytes]:
    """The file, a part at a time."""
    sizes = [len(level.keys) for level in model.levels]
    header = "".join(f"ngram {n}={size + (n == 1)}\n" for n, size in enumerate(sizes, 1))
    yield f"\\data\\\n{header}".encode()
    speller = _Speller(model, words)
    for n, size in enumerate(sizes, 1):
        yield f"\n\\{n}-grams:\n".encode()
        if n == 1:
            backoff = [level.backoffs[EOS_ID] / math.log(10) for level in model.levels[1:2]]
            yield ("\t".join(["-99", START, *(f"{b:.6f}" for b in backoff)]) + "\n").encode()
        yield from threads.ahead(functools.partial(speller.lines, n), range(0, size, _LINES))
    yield b"\n\\end\\\n"


class _Speller:
    def __init__(self, model: NGramModel, words: Sequence[str]) -> None:
        self.levels = model.levels
        texts = [f"{sign}{whole}." for sign in ("", "-") for whole in range(_DIGITS)]
        texts += [f"{decimals:03}" for decimals in range(_DIGITS)] + ["\t", "\n"]
        texts += [f"\t{word}" for word in (START, *words[1:], END)]
        self.next_word = len(texts)
        texts += [f" {word}" for word in (END, *words[1:])]
        pieces = [text.encode() for text in texts]
        self.table = np.frombuffer(b"".join(pieces), np.uint8)
        self.sizes = np.array([len(piece) for piece in pieces])
        self.starts = np.cumsum(self.sizes) - self.sizes

    def lines(self, n: int, start: int) -> bytes:
        """The lines of a block of n-grams."""
        level = self.levels[n - 1]
        nodes = np.arange(start, min(start + _LINES, len(level.keys)))
        ids = spell(self.levels[:n], nodes)
        ends_line = ids[:, -1] == EOS_ID
        if n == 1:
            ids[ends_line] = len(level.keys)
        columns = [*_number(level.log_probs[nodes]), _FIRST_WORD + ids[:, 0]]
        columns += list(self.next_word + ids.T[1:])
        if n < len(self.levels):
            backoffs = np.where(ends_line, 0, self.levels[n].backoffs[nodes])
            columns += [np.full(len(nodes), _TAB), *_number(backoffs)]
        pieces = np.stack([*columns, np.full(len(nodes), _NEWLINE)], axis=1).ravel()
        return self.table.take(ranges(self.starts.take(pieces), self.sizes.take(pieces))).tobytes()


def _number(logs: np.ndarray) -> list[np.ndarray]:
    """The pieces of natural logarithms, written in base 10."""
    magnitudes = np.minimum(np.abs(logs, dtype=np.float64) / math.log(10), _DIGITS - 1)
    whole, decimals = np.divmod(np.rint(magnitudes * _DIGITS**2).astype(np.int64), _DIGITS**2)
    high, low = np.divmod(decimals, _DIGITS)
    return [np.where(logs < 0, _MINUS, _PLUS) + whole, _DECIMALS + high, _DECIMALS + low]
