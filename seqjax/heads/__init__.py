"""Seven output layers behind the one interface of `Head`. Each works in any Flax model."""

from seqjax.heads.adaptive import Adaptive
from seqjax.heads.base import Head, Score, Tiles
from seqjax.heads.classes import Class
from seqjax.heads.full import Full
from seqjax.heads.huffman import Huffman
from seqjax.heads.sampled import NCE, Importance, Negative

HEADS: dict[str, type[Head]] = {
    "full": Full,
    "class": Class,
    "huffman": Huffman,
    "adaptive": Adaptive,
    "importance": Importance,
    "nce": NCE,
    "negative": Negative,
}

__all__ = [
    "HEADS",
    "NCE",
    "Adaptive",
    "Class",
    "Full",
    "Head",
    "Huffman",
    "Importance",
    "Negative",
    "Score",
    "Tiles",
]
