r"""ARPA, the text format of back-off models.

    \data\
    ngram 1=3
    ngram 2=1

    \1-grams:
    -99 <s> -0.3        log10 probability, words, and log10 back-off if it is not 0
    ...
    \end\
"""

import collections
import functools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqjax import threads
from seqjax.data.vocabulary import EOS, EOS_ID, UNK, UNK_ID
from seqjax.errors import InputError
from seqjax.formats.arpa_text import END, START, arpa_blocks
from seqjax.formats.content import write_content
from seqjax.formats.fields import Block, Fields
from seqjax.models.ngram import NGramModel
from seqjax.models.ngram.listed import Listing, Repeated, from_listings

_START_ID, _MISSING = -1, -2
_CAPITAL_UNK = "<UNK>"
"""The unknown word of many speech models. It is an ordinary word in a file that has `<unk>`."""
_NEVER = -100.0
"""The log10 probability of what a file rules out. KenLM gives it to a missing `<unk>`."""
_LARGEST_BACKOFF = 100.0
_BOUND = 1e30
"""Numbers are clipped to this size, so that their sums fit a float32."""
_UNWRITABLE = re.compile(rf"[\s\0]|\A(?:{START}|{END}|)\Z", re.ASCII)
_COUNT = re.compile(r"ngram (\d{1,40}) ?= ?(\d{1,40})", re.ASCII)


def write_arpa(model: NGramModel, words: Sequence[str], path: str | os.PathLike[str]) -> None:
    """Replaces the file in one step, compressed if its name says so.

    `words` is the vocabulary, from `<eos>` and `<unk>` on.
    """
    if len(words) != model.num_words:
        raise InputError(f"the model has {model.num_words:,} words, not {len(words):,}")
    if (word := next(filter(_UNWRITABLE.search, words), None)) is not None:
        raise InputError(
            f"an ARPA file cannot hold the token {word!r}: it separates tokens by white space, "
            f"and keeps {START} and {END} for the ends of a line"
        )
    write_content(Path(path), arpa_blocks(model, words))


def read_arpa(source: str | os.PathLike[str]) -> tuple[NGramModel, list[str]]:
    """The model in a file, plain or compressed, and its words, from `<eos>` and `<unk>` on."""
    return _Reader(os.fspath(source)).read()


class _Reader:
    """Reads top to bottom. `fields` is the line in hand, and is empty at the end of the file."""

    def __init__(self, source: str) -> None:
        self.source, self.lines = source, Fields(source)
        self.fields: list[str] = []
        self.ids = {START: _START_ID, END: EOS_ID, UNK: UNK_ID}
        self.notes: list[str] = []

    def read(self) -> tuple[NGramModel, list[str]]:
        while self.fields != ["\\data\\"]:
            collections.deque(self.lines.until("\\data\\"), maxlen=0)
            if not self._advance():
                self._fail("this is not an ARPA file: it has no \\data\\ line")
        listings, numbers = [], []
        for n, size in enumerate(self._sizes(), 1):
            self._expect(f"\\{n}-grams:")
            listing, lines = self._section(n, size)
            listing, lines = self._words(listing, lines) if n == 1 else self._usable(listing, lines)
            listings.append(listing)
            numbers.append(lines)
        self._expect("\\end\\")
        if self._advance():
            self.notes.append(f"Line {self.lines.number:,} on is past the end, and is not read.")
        try:
            model = from_listings(listings)
        except Repeated as error:
            hint = " (words are compared in Unicode's NFC form)" if error.order == 1 else ""
            self._fail(f"{error}{hint}", numbers[error.order - 1][error.row])
        model.notes[:0] = self.notes
        return model, [EOS, UNK, *(word for word, id in self.ids.items() if id > UNK_ID)]

    def _advance(self) -> list[str]:
        self.fields = self.lines.line()
        return self.fields

    def _fail(self, problem: str, number: int | None = None) -> NoReturn:
        number = number or max(self.lines.number, 1)
        raise InputError(f"{self.source}, line {number}: {problem}") from None

    def _unexpected(self, wanted: str, number: int | None = None) -> NoReturn:
        found = f"found '{' '.join(self.fields):.80}'" if self.fields else "the file ends"
        self._fail(f"expected {wanted}, but {found}", number)

    def _expect(self, heading: str) -> None:
        if self.fields != [heading]:
            self._unexpected(heading)

    def _sizes(self) -> list[int]:
        sizes: list[int] = []
        while True:
            match = _COUNT.fullmatch(" ".join(self._advance()))
            if sizes and self.fields[:1] != ["ngram"]:
                return sizes
            if not match or int(match[1]) != len(sizes) + 1:
                self._unexpected(f"ngram {len(sizes) + 1}=COUNT")
            sizes.append(int(match[2]))

    def _section(self, n: int, size: int) -> tuple[Listing, np.ndarray]:
        """The entries up to the next heading, and their line numbers."""
        parts = [(np.zeros((0, n), np.int32), np.zeros((0, 2)), np.zeros(0, int))]
        known = pa.array(list(self.ids), pa.large_string()), np.array([*self.ids.values()], "i4")
        blocks, entries = self.lines.until("\\"), functools.partial(self._entries, n, *known)
        parts += map(entries, blocks) if n == 1 else threads.ahead(entries, blocks)
        ids, values, numbers = map(np.concatenate, zip(*parts, strict=True))
        self._advance()
        if len(numbers) != size:
            self._fail(f"the header promises {size:,} {n}-grams, but there are {len(numbers):,}")
        log_probs, backoffs = values.T
        for valid, problem in (
            (log_probs <= 0, "a log probability must be 0 or less"),
            (
                backoffs <= _LARGEST_BACKOFF,
                f"a log back-off must be a number up to {_LARGEST_BACKOFF:g}",
            ),
        ):
            if not valid.all():
                self._fail(problem, numbers[np.argmin(valid)])
        values *= math.log(10)
        return Listing(ids, log_probs, backoffs), numbers

    def _entries(
        self, n: int, words: pa.Array, ids: np.ndarray, block: Block
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ids [N, n], log10 probabilities and back-offs [N, 2], and line numbers."""
        try:
            values_N2 = _numbers(block.fields, n)
        except ValueError:
            while len(block.numbers) > 1:  # Halves the block, down to the first faulty line.
                half = len(block.numbers) // 2
                try:
                    _numbers(block.fields[:half], n)
                    block = block.cut(half)
                except ValueError:
                    block = block.cut(0, half)
            self.fields = block.fields[0].as_py()
            wanted = f"a log probability, a {n}-gram and perhaps a back-off"
            self._unexpected(wanted, block.numbers[0])
        firsts_N1 = block.fields.offsets.to_numpy()[:-1, None]
        tokens = block.fields.values.take((firsts_N1 + np.arange(1, n + 1)).ravel())
        if n == 1:
            found = np.array(list(map(self._new_word, tokens.to_pylist(), block.numbers)), np.int32)
        else:
            # Seeking the vocabulary among a block's words costs less than hashing it each time.
            own = tokens.dictionary_encode()
            places = pc.index_in(words, own.dictionary).fill_null(-1).to_numpy()
            table = np.full(len(own.dictionary) + 1, _MISSING, np.int32)
            table[places] = ids
            found = table.take(own.indices.to_numpy())
            for at in np.flatnonzero(found == _MISSING)[:1].tolist():
                word = tokens[at].as_py()
                self._fail(f"'{word:.80}' is not among the 1-grams", block.numbers[at // n])
        return found.reshape(-1, n), values_N2, block.numbers

    def _new_word(self, word: str, number: int) -> int:
        if word == EOS:
            self._fail(f"{EOS} cannot be a word: it is this program's name for {END}", number)
        return self.ids.setdefault(word, len(self.ids) - 1)

    def _words(self, listing: Listing, numbers: np.ndarray) -> tuple[Listing, np.ndarray]:
        """Makes one word of `</s>`'s probability and `<s>`'s back-off, and supplies `<unk>`."""
        ids, log_probs, backoffs = listing
        if UNK_ID not in ids and _CAPITAL_UNK in self.ids:
            self._make_unknown(self.ids[_CAPITAL_UNK], ids)
        starts, ends = ids[:, 0] == _START_ID, ids[:, 0] == EOS_ID
        if not ends.any():
            self._fail(f"the 1-grams lack {END}")
        if starts.sum() > 1:
            self._fail(f"{START} is listed twice", numbers[starts][1])
        backoffs[ends] = backoffs[starts].sum()
        columns = [column[~starts] for column in (ids, log_probs, backoffs, numbers)]
        if UNK_ID not in ids:
            self.notes.append(f"The file has no {UNK}, so its log10 probability is {_NEVER:g}.")
            unknown = [UNK_ID], _NEVER * math.log(10), 0, 0
            columns = [np.append(c, [u], axis=0) for c, u in zip(columns, unknown, strict=True)]
        return Listing(*columns[:3]), columns[3]

    def _make_unknown(self, old: int, ids: np.ndarray) -> None:
        """Gives a word the id of `<unk>`, and closes the gap that it leaves."""
        ids[ids == old] = UNK_ID
        ids[ids > old] -= 1
        self.ids = {word: UNK_ID if id == old else id - (id > old) for word, id in self.ids.items()}

    def _usable(self, listing: Listing, numbers: np.ndarray) -> tuple[Listing, np.ndarray]:
        """Leaves out n-grams that no line can hold, such as `<s> <s>`, and renumbers `<s>`."""
        ids, size = listing.ids, listing.ids.shape[1]
        starts, ends = np.flatnonzero(ids == _START_ID), np.flatnonzero(ids == EOS_ID)
        ids.flat[starts] = EOS_ID
        inside = starts[starts % size > 0], ends[ends % size < size - 1]
        if not len(dropped := np.unique(np.concatenate(inside) // size)):
            return listing, numbers
        self.notes.append(
            f"The {size}-grams that cross a line end ({len(dropped):,}) were left out."
        )
        *columns, numbers = (np.delete(column, dropped, 0) for column in (*listing, numbers))
        return Listing(*columns), numbers


def _numbers(fields: pa.LargeListArray, n: int) -> np.ndarray:
    """Each entry's log probability and back-off. Raises ValueError if a line is no entry."""
    edges = fields.offsets.to_numpy()
    spare = np.diff(edges) - (n + 1)
    if spare.min() < 0 or spare.max() > 1:
        raise ValueError
    values = np.zeros((len(spare), 2))
    for column, rows, places in (0, ..., edges[:-1]), (1, spare > 0, edges[1:] - 1):
        values[rows, column] = fields.values.take(places[rows]).cast(pa.float64()).to_numpy()
    return np.where(values == -np.inf, _NEVER, values.clip(-_BOUND, _BOUND))
