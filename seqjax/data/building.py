"""Turning the texts of a corpus into a folder of token ids, in flat memory."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from seqjax import files, schema
from seqjax.data import cache
from seqjax.data.bpe import train_bpe
from seqjax.data.codec import Codec
from seqjax.data.holdout import hold_out
from seqjax.data.sources import whole_words
from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import EOS, EOS_ID, FIRST_WORD, UNK, UNK_ID, Vocabulary
from seqjax.data.wordpiece import train_wordpiece
from seqjax.errors import InputError
from seqjax.folder import BPE_FILE, WORDPIECE_FILE

MAX_WORDS = 20_000_000
"""The most different tokens, before `data.min_count` applies. So many take about 4 GB."""


class _Draft:
    """Splits whose words are numbered as they come, in files named `name`.SPLIT."""

    def __init__(
        self, name: Path, tokenizer: Tokenizer, texts: Mapping[str, Iterable[str]]
    ) -> None:
        numbers: dict[str, int] = collections.defaultdict(lambda: len(numbers))
        numbers.update({EOS: EOS_ID, UNK: UNK_ID})
        self.characters: dict[str, int] = collections.Counter()
        self.pieces, self._numbers = {}, numbers
        for split, blocks in texts.items():
            coded = tokenizer(self._counted(split, blocks))
            path = name.with_suffix(f".{split}")
            cache.write(path, (tokens.numbered(numbers.__getitem__) for tokens in coded))
            self.pieces[split] = [cache.mapped(path)]
        self.words, self.tokenizer = list(numbers), tokenizer

    def _counted(self, split: str, blocks: Iterable[str]) -> Iterator[str]:
        for block in blocks:
            if len(self._numbers) > MAX_WORDS:
                raise InputError(
                    f"the text has over {MAX_WORDS:,} different tokens; try data.tokenizer=bpe"
                )
            self.characters[split] += len(block)
            yield block

    def text(self, split: str) -> Iterator[str]:
        """A split of a draft of characters, as text."""
        codes = np.array([10, 0, *map(ord, self.words[FIRST_WORD:])], np.uint32)
        for chunk in cache.chunks(self.pieces[split]):
            yield codes[chunk].tobytes().decode("utf-32-le").replace("\0", UNK)


def build(
    data: schema.Data,
    texts: Mapping[str, Iterable[str]],
    base: Codec | None,
    documents: bool,
    folder: Path,
) -> None:
    """Numbers the words as they come, then renumbers them once the training counts are known.

    Subwords start from characters, so that they are learned from nothing that is held out.

    Args:
      data: the settings.
      texts: the blocks of each split that is not to be held out.
      base: a tokenizer and a vocabulary to use, in place of new ones.
      documents: whether a blank line is to mark each cut that holding out makes.
      folder: where the result goes.
    """
    learns = data.tokenizer in ("bpe", "wordpiece") and not base
    if base:
        tokenizer = dataclasses.replace(base.tokenizer, score_blank_lines=data.score_blank_lines)
    elif learns:
        tokenizer = Tokenizer("char", bool(data.lowercase) and data.tokenizer == "bpe")
    else:
        tokenizer = Tokenizer.load(data, folder)
    draft = _Draft(folder / "draft", tokenizer, texts)
    (whole,) = draft.pieces["train"]
    held = [split for split in schema.SPLITS if split not in texts and data.holdout]
    draft.pieces |= hold_out(whole, held, data.holdout or 0)
    if not all(sum(map(len, split)) for split in draft.pieces.values()):
        raise InputError(f"{data.train} is too short: {len(whole)} tokens cannot fill three splits")
    for split in ("train", *held) if documents else ():
        ends = np.full(2, EOS_ID, np.int32)
        draft.pieces[split] = [part for piece in draft.pieces[split] for part in (piece, ends)]
    if tokenizer.kind == "char":
        draft.characters.update({split: sum(map(len, draft.text(split))) for split in held})
    if learns:
        draft = _subwords(data, draft, len(whole), folder)

    counts = np.zeros(len(draft.words), np.int64)
    for chunk in cache.chunks(draft.pieces["train"]):
        counts += np.bincount(chunk, minlength=len(counts))
    limits = (0, 0) if learns else (data.min_count, data.max_vocab)
    vocabulary = base.vocabulary if base else Vocabulary.select(draft.words, counts, *limits)
    if len(vocabulary) == FIRST_WORD:
        raise InputError(f"no word in {data.train} reaches data.min_count: {advice(data)}")
    renumbered = vocabulary.encode(draft.words)
    if not vocabulary.counts.any():  # An imported vocabulary has none.
        vocabulary = Vocabulary(vocabulary.words, np.bincount(renumbered, counts, len(vocabulary)))
    Codec(draft.tokenizer, vocabulary).save(folder)
    files.write_json(folder / "characters.json", draft.characters)
    for split, pieces in draft.pieces.items():
        cache.write(folder / f"{split}.i32", (renumbered[chunk] for chunk in cache.chunks(pieces)))
    for path in folder.glob("draft*"):
        path.unlink()
    pa.default_memory_pool().release_unused()


def _subwords(data: schema.Data, characters: _Draft, length: int, folder: Path) -> _Draft:
    sample = characters.text("train"), length, data.bpe_size
    if data.tokenizer == "bpe":
        (folder / BPE_FILE).write_bytes(train_bpe(*sample))
    else:
        (folder / WORDPIECE_FILE).write_bytes(train_wordpiece(*sample, bool(data.lowercase)))
    texts = {split: whole_words(characters.text(split)) for split in characters.pieces}
    return _Draft(folder / "draft-pieces", Tokenizer.load(data, folder), texts)


def advice(data: schema.Data) -> str:
    """What would make more of a text's tokens known."""
    ways = {
        f"lower data.min_count, which is {data.min_count}": data.min_count > 1,
        "raise data.max_vocab": data.max_vocab,
        "for raw prose or Chinese set data.tokenizer=word": data.tokenizer == "whitespace",
        "use more text": True,
    }
    return ", or ".join(way for way, helps in ways.items() if helps)
