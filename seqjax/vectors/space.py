"""Words with their vectors, and the questions that one asks of them."""

import difflib
import functools
import os
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from seqjax.errors import InputError
from seqjax.vectors.cosines import lengths, unit
from seqjax.vectors.evaluation import LIMIT, Scores, read_evaluation
from seqjax.vectors.subwords import Subwords

_SPELLINGS = 100_000
"""A near spelling of an unknown word is sought among this many of the most frequent words."""


class WordVectors:
    """A vector for each word.

    Attributes:
      words: the vocabulary, in falling frequency. `in`, `len` and iteration refer to it.
      vectors: [V, D] float32, with any subwords already averaged in.
      subwords: if given, they make vectors for words outside the vocabulary.
    """

    def __init__(
        self, words: Sequence[str], vectors: np.ndarray, subwords: Subwords | None = None
    ) -> None:
        self.words = list(words)
        self.vectors = np.asarray(vectors, np.float32)
        self.subwords = subwords
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.words):
            raise InputError(f"{len(self):,} words cannot have vectors {self.vectors.shape}")

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self):,} words, {self.vectors.shape[1]} dimensions>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        return self._row(word) is not None

    def __getitem__(self, word: str) -> np.ndarray:
        """A copy of the word's vector. Raises InputError if it has none."""
        if (row := self._row(word)) is not None:
            return self.vectors[row].copy()
        if self.subwords and (vector := self.subwords.vectors([_nfc(word)])[0]).any():
            return vector
        raise InputError(self._unknown(_nfc(word)))

    def similar(self, word: str, count: int = 10) -> list[tuple[str, float]]:
        """The other words that are nearest to `word`, with their cosines."""
        return self._nearest(self[word], [word], count)

    def analogy(self, a: str, b: str, c: str, count: int = 10) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to what? The other words nearest to b - a + c, at length 1."""
        return self._nearest(-unit(self[a]) + unit(self[b]) + unit(self[c]), [a, b, c], count)

    def evaluate(self, source: str | os.PathLike[str], limit: int = LIMIT) -> Scores:
        """Scores on an analogy or similarity file, among the first `limit` words (0 for all)."""
        return read_evaluation(source).score(self, limit)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Writes word2vec text (.vec, .txt) or binary (.bin), or GloVe text (format="glove")."""
        from seqjax.formats.word_vectors import write_vectors

        write_vectors(self, path, format)

    def _nearest(self, query_D: np.ndarray, skip: list[str], count: int) -> list[tuple[str, float]]:
        if count < 1:
            raise InputError(f"count must be at least 1, not {count}")
        cosines_V = self.vectors @ unit(query_D) / self._lengths
        skipped = set(map(_nfc, skip))
        found: list[tuple[str, float]] = []
        for row in np.argsort(-cosines_V, kind="stable"):
            if _nfc(self.words[row]) not in skipped:
                found.append((self.words[row], float(cosines_V[row])))
                if len(found) == count:
                    break
        return found

    @functools.cached_property
    def _lengths(self) -> np.ndarray:
        return lengths(self.vectors)

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        """Each word's first row. A word that is not in NFC is also found under that form."""
        rows = dict(zip(reversed(self.words), reversed(range(len(self))), strict=True))
        for word in self.words:
            if not unicodedata.is_normalized("NFC", word):
                rows.setdefault(_nfc(word), rows[word])
        return rows

    def _row(self, word: str) -> int | None:
        return self._rows.get(word, self._rows.get(_nfc(word)))

    def _unknown(self, word: str) -> str:
        folded = word.casefold()
        near = [known for known in self.words if known.casefold() == folded]
        near = near or difflib.get_close_matches(word, self.words[:_SPELLINGS], cutoff=0.7)
        hint = f"; did you mean {' or '.join(map(repr, near[:3]))}?" if near else ""
        unbuilt = ", and shares no n-gram with them" if self.subwords else ""
        return f"{word!r} is not among the {len(self):,} words{unbuilt}{hint}"


def _nfc(word: str) -> str:
    return unicodedata.normalize("NFC", word)
