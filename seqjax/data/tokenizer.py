"""Cutting text into tokens."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from seqjax import schema, threads
from seqjax.data.bpe import BytePairs
from seqjax.data.coded import Coded, coded, split_at
from seqjax.data.ragged import Ragged
from seqjax.data.vocabulary import EOS, UNK
from seqjax.data.wordpiece import WordPieces, join_pieces
from seqjax.folder import BPE_FILE, WORDPIECE_FILE

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--[{_UNSPACED}]]"
_WORD = regex.compile(
    rf"{_LETTER}+(?:(?:['’]|(?<=\d)[.,](?=\d)){_LETTER}+)*|{EOS}|{UNK}|\S\p{{M}}*", regex.V1
)
_MARK = "\0"
"""Marks a place while a block is cut. The reader lets no text with it through."""
_UNSPACED_GAP = regex.compile(rf"(?<=[{_UNSPACED}\u3000-\u303f\uff00-\uffef]) (?=[^\x00-\x7f])")


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """Ends each line with `<eos>`, and keeps a literal `<unk>` whole.

    Attributes:
      kind: `whitespace` splits at white space. `word` also splits off each punctuation mark and
        each Chinese or Japanese character, but keeps "don't" and "1,000.5". `char` gives every
        character, spaces included, and `bpe` and `wordpiece` the pieces of their model.
      lowercase: whether to lower the case first.
      score_blank_lines: whether a blank line gives an `<eos>`. If `lossless`, it always does.
    """

    kind: str
    lowercase: bool = False
    score_blank_lines: bool = False
    bpe: BytePairs | None = None
    wordpiece: WordPieces | None = None

    @classmethod
    def load(cls, data: schema.Data, folder: Path) -> "Tokenizer":
        """The tokenizer that a config asks for. The folder holds its model, if it has one."""
        kind = str(data.tokenizer)
        bpe = BytePairs((folder / BPE_FILE).read_bytes()) if kind == "bpe" else None
        pieces = WordPieces((folder / WORDPIECE_FILE).read_bytes()) if kind == "wordpiece" else None
        return cls(kind, bool(data.lowercase), data.score_blank_lines, bpe, pieces)

    def save(self, folder: Path) -> None:
        for name, pieces in {BPE_FILE: self.bpe, WORDPIECE_FILE: self.wordpiece}.items():
            if pieces:
                (folder / name).write_bytes(pieces.model)

    @property
    def lossless(self) -> bool:
        return self.kind in ("char", "bpe")

    def __call__(self, blocks: Iterable[str]) -> Iterator[Coded]:
        """The tokens of each block of a text. A line may span blocks, but a word may not."""
        if pieces := self.wordpiece:  # It lowers the case in its own way.
            return (Coded(pieces.pieces, pieces.split(x)) for x in self._lines(blocks))
        texts = map(str.lower, blocks) if self.lowercase else blocks
        if self.bpe:
            return (Coded(self.bpe.pieces, ids) for ids in self.bpe.encode(texts))
        return map(_characters, texts) if self.lossless else self._lines(texts)

    def text(self, tokens: Iterable[str]) -> str:
        """The text of some tokens. If `lossless`, it is the text that they came from."""
        if self.bpe:
            return self.bpe.decode(tokens)
        parts = ("\n" if token == EOS else token for token in tokens)
        if self.lossless:
            return "".join(parts)
        text = " ".join(parts).replace(" \n", "\n").replace("\n ", "\n")
        text = join_pieces(text) if self.wordpiece else text
        return text if self.kind == "whitespace" else _UNSPACED_GAP.sub("", text)

    def _lines(self, texts: Iterable[str]) -> Iterator[Coded]:
        line_is_blank = True
        cut = _words if self.kind == "word" else _spaced
        for words, indices in threads.ahead(cut, (x.replace("\n", f" {_MARK} ") for x in texts)):
            mark = words.index(_MARK) if _MARK in words else -1
            ends = indices == mark
            after_end = np.append(line_is_blank, ends)
            line_is_blank = after_end[-1]
            if not self.score_blank_lines:
                indices = indices[~(ends & after_end[:-1])]
            words[mark : mark + 1] = [EOS] * (mark >= 0)
            yield Coded(words, indices)


def _spaced(text: str) -> Coded:
    whole = pa.array([stripped] if (stripped := text.strip()) else [], pa.large_string())
    return coded(pc.utf8_split_whitespace(whole).flatten())


def _words(text: str) -> Coded:
    """The pattern is slow, so it meets each distinct stretch between spaces only once."""
    stretches = coded(split_at(text, " "))
    each = pa.array(map(_WORD.findall, stretches.words), pa.list_(pa.large_string()))
    words, indices = coded(each.flatten())
    return Coded(words, Ragged(indices, each.offsets.to_numpy()).take(stretches.indices).values)


def _characters(text: str) -> Coded:
    codes = np.frombuffer(text.replace(UNK, _MARK).encode("utf-32-le"), np.int32)
    present = np.bincount(codes) > 0
    names = {"\n": EOS, _MARK: UNK}
    words = [names.get(char, char) for char in map(chr, np.flatnonzero(present))]
    return Coded(words, (np.cumsum(present) - 1)[codes])
