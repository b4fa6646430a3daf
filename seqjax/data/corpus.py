"""The splits as token ids, built once and then mapped from a cache."""

import dataclasses
import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seqjax import files, schema
from seqjax.data import cache, sources
from seqjax.data.building import advice, build
from seqjax.data.codec import Codec, as_lines
from seqjax.data.ragged import Ragged
from seqjax.data.sentences import sentence_blocks
from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import UNK_ID, Vocabulary
from seqjax.errors import InputError
from seqjax.schema import SPLITS

log = logging.getLogger(__name__)

MANY_UNKNOWN = 0.25
_MANY_TEXTS = 20_000
_HASHED = (
    *(*SPLITS, "holdout", "tokenizer", "bpe_size", "lowercase", "score_blank_lines"),
    *("min_count", "max_vocab", "subsample"),
)
"""The settings in a corpus's key. Run folders store that key, so the list must stay as it is."""


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Two corpora are equal if their `key`, a hash of the content and the settings, is."""

    key: str
    vocabulary: Vocabulary = dataclasses.field(compare=False)
    splits: dict[str, np.ndarray] = dataclasses.field(compare=False)
    tokenizer: Tokenizer = dataclasses.field(compare=False, default=Tokenizer("whitespace"))
    characters: dict[str, int] = dataclasses.field(compare=False, default_factory=dict)
    """The length of each split's text, where it is known."""

    @property
    def codec(self) -> Codec:
        return Codec(self.tokenizer, self.vocabulary)

    def store(self, folder: Path) -> None:
        self.codec.save(folder)

    def describe(self) -> dict[str, Any]:
        train, tokens = self.splits["train"], {s: len(ids) for s, ids in self.splits.items()}
        unknown = sum(int(np.count_nonzero(chunk == UNK_ID)) for chunk in cache.chunks([train]))
        return self.codec.describe() | {"unknown_rate": unknown / len(train), "tokens": tokens}


def load_corpus(data: schema.Data, base: Codec | None = None, sentences: bool = False) -> Corpus:
    """The corpus that a config describes, from the cache if it is there.

    Args:
      data: the settings.
      base: a tokenizer and a vocabulary to use, in place of new ones.
      sentences: makes each sentence a line, with a blank line after each document.
    """
    named = {split: getattr(data, split) for split in SPLITS if getattr(data, split)}
    contents = {split: sources.fingerprint(source) for split, source in named.items()}
    read = sentence_blocks if sentences else sources.read_blocks
    texts = {
        split: _unchanged(source, contents[split], _not_empty(source, read(source)))
        for split, source in named.items()
    }
    data = dataclasses.replace(data, score_blank_lines=sentences or data.score_blank_lines)
    identity = contents | ({"sentences": True} if sentences else {})
    corpus = _cached(data, texts, identity, base, data.train)
    _describe(corpus, data, named)
    return corpus


def learn_codec(
    data: schema.Data, texts: Sequence[str], base: Codec | None
) -> tuple[Codec, Ragged]:
    """A tokenizer and a vocabulary for separate texts, and what they encode the texts as."""
    blocks, digest = list(as_lines(texts, str(data.tokenizer))), hashlib.sha256()
    for block in blocks:
        digest.update(block.encode())
    alone = dataclasses.replace(data, valid=None, test=None, holdout=0.0, score_blank_lines=True)
    name = f"{len(texts):,} texts"
    corpus = _cached(alone, {"train": blocks}, {"train": digest.hexdigest()}, base, name)
    return corpus.codec, Ragged.lines(corpus.splits["train"])


def encode_texts(data: schema.Data, codec: Codec, texts: Sequence[str]) -> Ragged:
    """`codec.encode`, through the cache if the texts are many."""
    return codec.encode(texts) if len(texts) < _MANY_TEXTS else learn_codec(data, texts, codec)[1]


def _cached(
    data: schema.Data,
    texts: Mapping[str, Iterable[str]],
    contents: dict[str, Any],
    base: Codec | None,
    name: str,
) -> Corpus:
    identity = {key: getattr(data, key) for key in _HASHED} | contents | {"subsample": None}
    if base:
        pieces = base.tokenizer.bpe or base.tokenizer.wordpiece
        identity["base"] = (
            base.vocabulary.words,
            base.vocabulary.counts.tolist(),
            pieces and pieces.model,
        )

    def fill(folder: Path) -> None:
        log.info("Tokenising %s", name)
        build(data, texts, base, "sentences" in contents, folder)

    key, folder = cache.entry(identity, fill)
    present = (split for split in SPLITS if split in texts or data.holdout)
    splits = {split: cache.mapped(folder / f"{split}.i32") for split in present}
    codec, characters = Codec.load(data, folder), files.read_json(folder / "characters.json")
    return Corpus(key, codec.vocabulary, splits, codec.tokenizer, characters)


def _describe(corpus: Corpus, data: schema.Data, named: dict[str, str]) -> None:
    """Logs what was read, and warns of what would make its scores misleading."""
    paths = {split: sources.file_paths(source) for split, source in named.items()}
    size, valid = len(corpus.vocabulary), corpus.splits.get("valid")
    unknown = corpus.vocabulary.unknown_rate if valid is None else np.mean(valid == UNK_ID)
    log.info(
        f"{len(corpus.splits['train']):,} training tokens"
        + (f" from {len(paths['train']):,} files" if len(paths["train"]) > 1 else "")
        + f"; a vocabulary of {size:,}{' (data.max_vocab)' * (size == data.max_vocab)}"
        + f"; {unknown:.1%} of {'them' if valid is None else 'validation tokens'} unknown"
    )
    if unknown > MANY_UNKNOWN:
        log.warning("Warning: results say little with so many unknown tokens; %s", advice(data))
    for split in SPLITS[1:]:
        if shared := paths["train"] & paths.get(split, set()):
            log.warning("Warning: data.%s is also trained on: %s", split, min(shared))


def encode(
    source: str,
    tokenizer: Tokenizer,
    vocabulary: Vocabulary,
    read: Callable[[str], Iterable[str]] | None = None,
) -> tuple[np.ndarray, int]:
    """A whole source as ids, in memory, and its length in characters."""
    blocks = list(_not_empty(source, (read or sources.read_blocks)(source)))
    ids = [vocabulary.encode(words)[indices] for words, indices in tokenizer(blocks)]
    return np.concatenate(ids), sum(map(len, blocks))


def _not_empty(source: str, blocks: Iterable[str]) -> Iterator[str]:
    empty = True
    for block in blocks:
        empty = empty and not block.strip()
        yield block
    if empty:
        raise InputError(f"{source} is empty: it holds no text")


def _unchanged(source: str, fingerprint: str, blocks: Iterable[str]) -> Iterator[str]:
    """Keeps other text from being cached under this text's key."""
    yield from blocks
    if sources.fingerprint(source) != fingerprint:
        raise InputError(f"{source} changed while it was read; try again")
