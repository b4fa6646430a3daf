"""From separate texts to ids, and back."""

import dataclasses
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import regex

from seqjax import schema
from seqjax.data.ragged import Ragged
from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import EOS, UNK, Vocabulary
from seqjax.errors import InputError
from seqjax.folder import VOCABULARY_FILE

_LINES = 10_000
_LITERAL_END = regex.compile(EOS, regex.IGNORECASE)
_GAP = regex.compile(r" (?=[.,!?;:%)\]])|(?<=[(\[$]) |(?<=\w) (?=['’-] \w)|(?<=\w ['’-]) (?=\w)")


@dataclasses.dataclass(frozen=True, eq=False)
class Codec:
    """A tokenizer and a vocabulary."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary

    @classmethod
    def load(cls, data: schema.Data, folder: Path) -> "Codec":
        return cls(Tokenizer.load(data, folder), Vocabulary.load(folder / VOCABULARY_FILE))

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.tokenizer.save(folder)
        self.vocabulary.save(folder / VOCABULARY_FILE)

    def with_words(self, words: Iterable[str]) -> "Codec":
        """With those of the words that it lacks, at a count of 0."""
        known = self.vocabulary
        new = [word for word in dict.fromkeys(words) if word not in known.ids]
        return Codec(
            self.tokenizer, Vocabulary(known.words + new, np.pad(known.counts, (0, len(new))))
        )

    def describe(self) -> dict[str, Any]:
        return {
            "vocabulary_size": len(self.vocabulary),
            "unknown_rate": self.vocabulary.unknown_rate,
        }

    def encode(self, texts: Sequence[str]) -> Ragged:
        """The ids of each text, and then `<eos>`."""
        tokenizer = dataclasses.replace(self.tokenizer, score_blank_lines=True)
        coded = tokenizer(as_lines(texts, tokenizer.kind))
        ids = [self.vocabulary.encode(words)[indices] for words, indices in coded]
        return Ragged.lines(np.concatenate([np.zeros(0, np.int32), *ids]))

    def decode(self, ids: np.ndarray) -> str:
        """One line of text. Punctuation that the tokenizer split off is joined again."""
        text = self.tokenizer.text(self.tokens(ids))
        text = _GAP.sub("", text) if self.tokenizer.kind in ("word", "wordpiece") else text
        return " ".join(text.splitlines()).strip()

    def tokens(self, ids: np.ndarray) -> list[str]:
        return [self.vocabulary.words[index] for index in ids.tolist()]


def as_lines(texts: Sequence[str], tokenizer: str) -> Iterator[str]:
    """Blocks with a line for each text. BPE gets a space first, which marks a word's start."""
    space = " " * (tokenizer == "bpe")
    for first in range(0, len(texts), _LINES):
        lines = (text.strip().replace("\n", " ") for text in texts[first : first + _LINES])
        block = "".join(f"{space}{line}\n" if line else "\n" for line in lines)
        yield block if tokenizer in ("char", "bpe") else _LITERAL_END.sub(UNK, block)


def clean(text: str) -> str:
    """Text from Python, as the reader would give it from a file."""
    if not isinstance(text, str):
        raise InputError(f"expected a text, as one string, but got {text!r:.60}")
    try:
        text.encode()
    except UnicodeError:
        raise InputError(f"{text[:40]!a} is not UTF-8 text") from None
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\0", UNK)
