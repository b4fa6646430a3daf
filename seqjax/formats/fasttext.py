"""fastText's .bin models: versions 11 and 12, and the older format without a magic number."""

import struct

import numpy as np

from seqjax.errors import InputError
from seqjax.formats.content import Content, decode_word
from seqjax.vectors.space import WordVectors
from seqjax.vectors.subwords import Subwords

_MAGIC = struct.pack("<i", 793712314)
_SUPERVISED = 3
_MAX_N = 64
"""No real model has longer n-grams."""
_LARGEST = 1e30
"""A larger number could overflow in the sum of a word's n-grams."""


def is_fasttext(content: Content) -> bool:
    """The old format is known by its codes for the loss and the model, in the 7th and 8th field."""
    if content[:4] == _MAGIC:
        return True
    return len(content) >= 32 and set(struct.unpack_from("<2i", content, 24)) <= {1, 2, 3}


def read_fasttext(content: Content) -> WordVectors:
    """The words' vectors as fastText prints them, and the n-grams' for all other words."""
    file = _Cursor(content)
    versioned = content[:4] == _MAGIC
    if versioned and (version := file.fields("2i")[1]) not in (11, 12):
        raise InputError(f"fastText format version {version} is not known; 11 and 12 are")
    width, *_, model, buckets, min_n, max_n, _, _ = file.fields("12id")
    entries, num_words, labels, _ = file.fields("3iq")
    if model == _SUPERVISED or labels > 0:
        raise InputError("supervised fastText models, quantised (.ftz) or not, cannot be read")
    if entries != num_words or min(width, num_words) < 1 or buckets < 0 or max_n > _MAX_N:
        raise InputError("the fastText header is damaged")
    pruned = file.fields("q")[0] if versioned else 0
    words = [file.word() for _ in range(num_words)]
    if pruned > 0 or (versioned and file.fields("?")[0]):
        raise InputError("quantised fastText models (.ftz) cannot be read; use the .bin")
    rows = file.matrix(width)
    if len(rows) != num_words + buckets:
        raise InputError(f"{len(rows):,} rows do not fit {num_words:,} words, {buckets:,} buckets")
    if not -_LARGEST < rows.min() <= rows.max() < _LARGEST:
        raise InputError("a number in the fastText model is not finite, or is absurdly large")
    file.take(versioned)
    file.matrix(width)  # The output layer is of no use, but a file without it was cut short.
    if not buckets or max_n < max(min_n, 1):
        return WordVectors(words, rows[:num_words].copy())
    subwords = Subwords(min_n, max_n, len(rows) - num_words, rows[num_words:].copy())
    vectors = subwords.vectors(words, rows[:num_words])
    if versioned and "</s>" in words:  # Its end-of-line token has no n-grams.
        vectors[words.index("</s>")] = rows[words.index("</s>")]
    return WordVectors(words, vectors, subwords)


class _Cursor:
    """Reads from front to back, and checks each size against what is left."""

    def __init__(self, content: Content) -> None:
        self._content, self._at = content, 0

    def take(self, size: int) -> int:
        """Steps over `size` bytes, and says where they start."""
        if not 0 <= size <= len(self._content) - self._at:
            raise InputError("the fastText model is truncated, or a size in it is damaged")
        self._at += size
        return self._at - size

    def fields(self, layout: str) -> tuple[int, ...]:
        size = struct.calcsize(f"<{layout}")
        return struct.unpack_from(f"<{layout}", self._content, self.take(size))

    def word(self) -> str:
        end = self._content.find(b"\0", self._at)
        start = self.take(end + 1 - self._at if end >= 0 else -1)
        self.take(9)  # Its count and its type.
        return decode_word(self._content[start:end])

    def matrix(self, width: int) -> np.ndarray:
        rows, columns = self.fields("2q")
        if columns != width:
            raise InputError(f"a matrix has {columns:,} columns, but the header says {width:,}")
        start = self.take(4 * rows * width)
        return np.frombuffer(self._content, "<f4", rows * width, start).reshape(rows, width)
