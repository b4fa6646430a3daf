"""Holding validation and test data out of the training data. No seed is involved."""

import itertools
import math
import zlib
from collections.abc import Sequence

import numpy as np

from seqjax.data.vocabulary import EOS_ID

MAX_TOKENS = 100_000
"""About the most that is held out for one split, however long the text."""
MAX_EXAMPLES = 2500
_MAX_SECTIONS, _MIN_PIECE, _MAX_LINE = 20, 1000, 1000


def hold_out(ids: np.ndarray, splits: list[str], share: float) -> dict[str, list[np.ndarray]]:
    """The pieces of `ids` that make up `train` and each of `splits`.

    The text is cut into up to 20 sections, and the end of each gives a piece to each split, so
    the splits follow a corpus that drifts. Cuts fall on line ends, except inside very long lines.
    """
    wanted = min(math.ceil(share * len(ids)), MAX_TOKENS)
    sections = int(np.clip(wanted // _MIN_PIECE, 1, _MAX_SECTIONS))
    edges = [_line_start(ids, len(ids) * index // sections) for index in range(sections + 1)]
    pieces: dict[str, list[np.ndarray]] = {split: [] for split in ("train", *splits)}
    for start, stop in itertools.pairwise(edges):
        for split in reversed(splits):
            cut = max(start, _line_start(ids, max(start, stop - wanted // sections)))
            pieces[split].append(ids[cut:stop])
            stop = cut
        pieces["train"].append(ids[start:stop])
    return pieces


def hold_out_examples(
    inputs: Sequence[str], splits: list[str], share: float
) -> dict[str, np.ndarray]:
    """The indices of `train` and of each of `splits`. Examples with equal inputs stay together."""
    hashes = np.fromiter((zlib.crc32(text.encode()) for text in inputs), np.uint32, len(inputs))
    hashes *= np.uint32(0x9E3779B1)  # A checksum is linear, so like texts would be neighbours.
    wanted, left = min(math.ceil(share * len(inputs)), MAX_EXAMPLES), np.ones(len(inputs), bool)
    indices = {}
    for split in splits:
        taken = left & (hashes <= np.sort(hashes[left])[:wanted].max(initial=0))
        indices[split], left = np.flatnonzero(taken), left & ~taken
    return {"train": np.flatnonzero(left), **indices}


def _line_start(ids: np.ndarray, position: int) -> int:
    """The start of the line that holds `position`, or `position` if that is far back."""
    earliest = max(0, position - _MAX_LINE)
    ends = np.flatnonzero(ids[earliest:position] == EOS_ID)
    return earliest + int(ends[-1]) + 1 if len(ends) else position
