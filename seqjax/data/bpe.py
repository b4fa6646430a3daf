"""Byte-pair encoding (Sennrich et al., 2016), through SentencePiece, that loses nothing."""

import functools
import io
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import regex
import sentencepiece

from seqjax.data.coded import Speller, coded, split_at
from seqjax.data.sources import LONGEST_WORD
from seqjax.data.vocabulary import EOS, EOS_ID, UNK, UNK_ID
from seqjax.errors import InputError

SAMPLE = 20_000_000
"""A longer text is trained on about this many of its characters, from all over it."""

_SPACE = "▁"
"""SentencePiece's sign for a space. In a text, it is spelt out in bytes."""
_SPECIAL = regex.compile(rf"(\n|{UNK}|{_SPACE})")
_STRETCH = regex.compile(r".{1,1000}(?= |$)|.{1,1000}")
_LAST_WORD = regex.compile(r"(?r) |(?<=\n)")
_BYTE = regex.compile(r"<0x([0-9A-F]{2})>")


def train_bpe(blocks: Iterable[str], length: int, size: int) -> bytes:
    """A model of up to `size` pieces for a text of `length` characters. It depends on no more."""
    return learn_merges(sampled(blocks, length), size, byte_fallback=True, add_dummy_prefix=False)


def sampled(blocks: Iterable[str], length: int) -> list[str]:
    """Stretches of a text of `length` characters, up to about `SAMPLE` in all."""
    parts = (part for block in blocks for part in _SPECIAL.split(block)[::2])
    stretches = (stretch for part in parts for stretch in _STRETCH.findall(part))
    stride = math.ceil(length / SAMPLE)
    return [stretch for n, stretch in enumerate(stretches) if n % stride == 0]


def learn_merges(sample: list[str], size: int, **options: Any) -> bytes:
    """A SentencePiece model of up to `size` pieces."""
    if not sample:
        raise InputError("the training text is too short to learn subwords from")
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            eos_id=EOS_ID,
            eos_piece=EOS,
            unk_id=UNK_ID,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
            **options,
        )
    except RuntimeError as error:
        if needed := regex.search(r"required_chars\. \d+ vs (\d+)", str(error)):
            raise InputError(f"this text needs data.bpe_size={needed[1]} or more") from None
        raise InputError(f"cannot train BPE: {error}") from None
    return model.getvalue()


class BytePairs:
    """A trained model. A character that has no piece is spelt out in bytes, such as `<0xE4>`."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.pieces = self._processor.id_to_piece(list(range(len(self._processor))))
        sign = [self.pieces.index(f"<0x{byte:02X}>") for byte in _SPACE.encode()]
        self._special = {"\n": [EOS_ID], UNK: [UNK_ID], _SPACE: sign}
        self._spell = Speller(self._processor.encode, dict(self._special))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BytePairs) and self.model == other.model

    def __hash__(self) -> int:
        return hash(self.model)

    def encode(self, blocks: Iterable[str]) -> Iterator[np.ndarray]:
        """Places in `pieces`. They do not depend on where the text was cut into blocks."""
        rest = ""
        for block in blocks:
            text = rest + block
            cut = last.start() if (last := _LAST_WORD.search(text)) else 0
            cut = len(text) if len(text) - cut > LONGEST_WORD else cut
            rest = text[cut:]
            yield self._encode(text[:cut])
        yield self._encode(rest)

    def decode(self, pieces: Iterable[str]) -> str:
        return b"".join(map(_bytes_of, pieces)).decode(errors="replace")

    def _encode(self, text: str) -> np.ndarray:
        """A piece has a space only at its start, so each stretch from a space on is cut alone."""
        for special in self._special:
            text = text.replace(special, f"\0{special}\0")
        return self._spell(coded(split_at(text.replace(" ", "\0 "), "\0")))


@functools.lru_cache(maxsize=2**16)
def _bytes_of(piece: str) -> bytes:
    if byte := _BYTE.fullmatch(piece):
        return bytes.fromhex(byte[1])
    return b"\n" if piece == EOS else piece.replace(_SPACE, " ").encode()
