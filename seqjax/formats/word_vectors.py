"""Reading and writing word vectors in the formats of word2vec, GloVe and fastText."""

import codecs
import itertools
import os
import re
from pathlib import Path

import numpy as np

from seqjax import threads
from seqjax.errors import InputError
from seqjax.formats.content import Content, decode_word, plain_suffix, read_content, write_content
from seqjax.formats.fasttext import is_fasttext, read_fasttext
from seqjax.formats.vector_text import format_lines, parse_lines
from seqjax.vectors.space import WordVectors

FORMATS = ("text", "binary", "glove")
_SUFFIXES = {".vec": "text", ".txt": "text", ".bin": "binary"}
_BLOCK = 2**18
"""About this many numbers are written at a time."""

_HEADER = re.compile(rb"\s*(\d{1,40})[ \t]+(\d{1,40})[ \t]*(?:\r\n?|\n|\Z)")
_TEXT_ROW = re.compile(rb"\S+((?:[ \t]++[-+.\deE]++)++)[ \t]*[\r\n]")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ufffd]")
_SEPARATOR = re.compile(r"[\s\0]", re.ASCII)


def read_vectors(path: str | os.PathLike[str]) -> WordVectors:
    """Reads word2vec text or binary, GloVe text, or a fastText .vec or .bin, told by content.

    Raises:
      InputError: if the file is missing, truncated, malformed or of another kind.
    """
    content = read_content(os.fspath(path))
    try:
        vectors = read_fasttext(content) if is_fasttext(content) else _read_word2vec(content)
        _require_finite(vectors)
    except InputError as error:
        raise InputError(f"cannot read vectors from {path}: {error}") from None
    return vectors


def write_vectors(
    vectors: WordVectors, path: str | os.PathLike[str], format: str | None = None
) -> None:
    """Writes the words' vectors exactly. No format has room for subwords.

    Args:
      vectors: what to write.
      path: a local file. A last suffix such as .gz compresses it.
      format: word2vec's `text` (the default for .vec and .txt), its `binary` (for .bin), or
        `glove`, which is text without a header.
    """
    path = Path(path).expanduser()
    format = format or _SUFFIXES.get(plain_suffix(path))
    if format not in FORMATS:
        raise InputError(
            f"cannot tell how to write {path}: end its name in {', '.join(_SUFFIXES)},"
            f" or give one of the formats {', '.join(FORMATS)}"
        )
    for word in vectors.words:
        if not word or _SEPARATOR.search(word):
            raise InputError(
                f"cannot write the token {word!r}: vector files separate their tokens by spaces"
                " and line ends. Train with a tokenizer that drops white space"
            )
    _require_finite(vectors)
    count, width = vectors.vectors.shape
    header = b"" if format == "glove" else b"%d %d\n" % (count, width)
    encode = _format_binary if format == "binary" else format_lines
    step = _BLOCK // width + 1

    def block(start: int) -> bytes:
        return encode(vectors.words[start : start + step], vectors.vectors[start : start + step])

    blocks = threads.ahead(block, range(0, count, step))
    write_content(path, itertools.chain([header], blocks))


def _read_word2vec(content: Content) -> WordVectors:
    """GloVe's format is word2vec's text without the header."""
    start = len(codecs.BOM_UTF8) if content[:3] == codecs.BOM_UTF8 else 0
    if not (header := _HEADER.match(content, start)):
        if b"\0" in content[:256]:
            raise InputError(
                "it is not a word2vec, GloVe or fastText file. Text must be in UTF-8,"
                " and a compressed file needs its suffix"
            )
        return WordVectors(*parse_lines(content, start, None))
    count, width = map(int, header.groups())
    if not count or not width or count * width * 2 > len(content):
        raise InputError(
            f"the header promises {count:,} × {width:,} numbers in {len(content):,} bytes:"
            " the file is truncated or malformed"
        )
    if not _is_text(content, header.end(), width):
        return WordVectors(*_parse_binary(content, header.end(), count, width))
    words, vectors = parse_lines(content, header.end(), width)
    if len(words) != count:
        raise InputError(
            f"the header promises {count:,} words, but there are {len(words):,}:"
            " the file is truncated or malformed"
        )
    return WordVectors(words, vectors)


def _is_text(content: Content, start: int, width: int) -> bool:
    """Whether the first row is written out, or else nothing near the start is binary."""
    if (row := _TEXT_ROW.match(content, start)) and len(row[1].split()) == width:
        return True
    sample = codecs.getincrementaldecoder("utf-8")("replace").decode(content[start : start + 1024])
    return not _NOT_TEXT.search(sample)


def _parse_binary(
    content: Content, start: int, count: int, width: int
) -> tuple[list[str], np.ndarray]:
    """A word, a space and its floats. word2vec.c then writes a line end, and gensim does not."""
    words: list[str] = []
    numbers = bytearray()
    for _ in range(count):
        space = content.find(b" ", start)
        end = space + 1 + 4 * width
        if space < 0 or end > len(content):
            raise InputError(f"the file is truncated after {len(words):,} of its {count:,} words")
        words.append(decode_word(content[start:space].lstrip(b"\n")))
        numbers += content[space + 1 : end]
        start = end
    if content[start : start + 256].strip():
        raise InputError(f"the file goes on after the {count:,} × {width:,} numbers of its header")
    return words, np.frombuffer(numbers, "<f4").reshape(count, width)


def _format_binary(words: list[str], vectors_VD: np.ndarray) -> bytes:
    rows = zip(words, vectors_VD.astype("<f4"), strict=True)
    return b"".join(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in rows)


def _require_finite(vectors: WordVectors) -> None:
    if not vectors.vectors.size:
        raise InputError("there are no vectors")
    finite_V = np.isfinite(vectors.vectors).all(axis=1)
    if not finite_V.all():
        raise InputError(f"the vector of {vectors.words[finite_V.argmin()][:80]!r} is not finite")
