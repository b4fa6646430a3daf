"""Batches for word2vec: runs of subsampled text. Each is a function of the seed and the step."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqjax.data.permutation import Array
from seqjax.data.vocabulary import EOS_ID, UNK_ID

_CHUNK_SIZE = 2**20
MIN_STEPS = 64
"""A short text gets shorter tiles, so that an epoch has about this many steps."""
MIN_STREAMS = 64
"""If tiles of one word still give too few steps, streams are left empty, down to this many."""


class Windows(NamedTuple):
    """One step's tiles.

    Attributes:
      ids: [G, N + 2 W], N centre words with W more on each side. `<eos>` parts lines, and pads.
      tokens: [G], how many tokens of the text the centres were drawn from.
    """

    ids: np.ndarray
    tokens: np.ndarray


def keep_chances(counts: np.ndarray, threshold: float) -> np.ndarray:
    """word2vec's √(t/f) + t/f for a word of frequency f. `<unk>` is dropped, and `<eos>` kept."""
    ratios = threshold * counts[UNK_ID + 1 :].sum() / np.maximum(counts, 1)
    chances = np.minimum(np.sqrt(ratios) + ratios, 1) if threshold else np.ones(len(counts))
    chances[[EOS_ID, UNK_ID]] = 1, 0
    return chances


def create_subsample_generator(seed: int, epoch: int) -> np.random.Generator:
    """Returns the source of an epoch's subsample: one uniform float32 draw per token."""
    return np.random.default_rng([seed, epoch])


def compute_keep_mask(ids: Array, draws: Array, probabilities_V: Array) -> Array:
    """Returns whether subsampling keeps each token, given its uniform draw."""
    return draws < probabilities_V.take(ids, mode="clip")


def gather_windows(ids: Array, positions_KGM: Array, window: int) -> Windows:
    """Returns the tiles of K steps.

    Args:
      ids: the text.
      positions_KGM: the position in `ids` of each token of each tile: -1 before the first kept
        token, and `len(ids)` after the last.
      window: W, the margin on each side of a tile.
    """
    xp = positions_KGM.__array_namespace__()
    is_inside_KGM = (positions_KGM >= 0) & (positions_KGM < len(ids))
    ids_KGM = xp.where(is_inside_KGM, ids.take(positions_KGM, mode="clip"), EOS_ID)
    # The first tile also counts the dropped tokens that precede its first center.
    starts_KG = xp.where(positions_KGM[..., window - 1] < 0, 0, positions_KGM[..., window])
    return Windows(ids_KGM, (positions_KGM[..., -window] - starts_KG).astype(np.float32))


class _Subsample(NamedTuple):
    """An epoch's keep mask as packed bits, and the number of kept tokens before each 64 bits."""

    epoch: int
    bits: np.ndarray
    ranks: np.ndarray


class WindowBatcher:
    """Splits the subsampled text into `batch_size` streams. An epoch has each of its words once.

    Every epoch has as many steps: enough for six standard deviations more than the expected tokens.
    """

    def __init__(
        self, ids: np.ndarray, chances: np.ndarray, batch_size: int, seq_len: int, window: int
    ) -> None:
        self.ids, self.window, self.batch_size = ids, window, batch_size
        self.probabilities_V = chances.astype(np.float32)
        self._chunks = [
            ids[start : start + _CHUNK_SIZE] for start in range(0, len(ids), _CHUNK_SIZE)
        ]
        self._subsamples: dict[int, _Subsample] = {}
        chunk_counts = (np.bincount(chunk, minlength=len(chances)) for chunk in self._chunks)
        counts = sum(chunk_counts, np.zeros(len(chances), np.int64))
        max_kept = math.ceil(counts @ chances + 6 * (counts @ (chances * (1 - chances))) ** 0.5)
        stream_count = min(batch_size, max(MIN_STREAMS, -(-max_kept // MIN_STEPS)))
        self.seq_len = min(seq_len, -(-max_kept // (stream_count * MIN_STEPS)))
        self.steps_per_epoch = -(-max_kept // (stream_count * self.seq_len))
        self.stream_length = self.steps_per_epoch * self.seq_len

    def __call__(self, steps: np.ndarray, seed: int) -> Windows:
        parts = []
        for epoch, run in itertools.groupby(steps.tolist(), lambda s: s // self.steps_per_epoch):
            start_step, *others = run
            subsample = self._get_subsample(seed, epoch)
            parts.append(
                self._build_tiles(start_step % self.steps_per_epoch, 1 + len(others), subsample)
            )
        return Windows(*map(np.concatenate, zip(*parts, strict=True)))

    def _get_subsample(self, seed: int, epoch: int) -> _Subsample:
        if seed not in self._subsamples or self._subsamples[seed].epoch != epoch:
            generator = create_subsample_generator(seed, epoch)
            masks = (
                compute_keep_mask(ids, generator.random(len(ids), np.float32), self.probabilities_V)
                for ids in self._chunks
            )
            bits = np.concatenate(list(map(np.packbits, masks)))
            words = np.pad(bits, (0, -len(bits) % 8)).view(np.uint64)
            ranks = np.insert(np.cumsum(np.bitwise_count(words), dtype=np.int64), 0, 0)
            self._subsamples[seed] = _Subsample(epoch, bits, ranks)
        return self._subsamples[seed]

    def _build_tiles(self, start_step: int, step_count: int, subsample: _Subsample) -> Windows:
        size, window = self.seq_len, self.window
        starts_G = np.arange(self.batch_size) * self.stream_length + start_step * size - window
        positions_GL = self._find_positions(starts_G, step_count * size + 2 * window, subsample)
        positions_GKM = sliding_window_view(positions_GL, size + 2 * window, axis=1)[:, ::size]
        return gather_windows(self.ids, positions_GKM.swapaxes(0, 1), window)

    def _find_positions(
        self, starts_G: np.ndarray, length: int, subsample: _Subsample
    ) -> np.ndarray:
        """Returns the positions of kept tokens `start` to `start + length`, for each start."""
        _, bits, ranks = subsample
        positions_GL = np.full((len(starts_G), length), len(self.ids))
        blocks = np.maximum(np.searchsorted(ranks, [starts_G + 1, starts_G + length]) - 1, 0)
        for row, start, low, high in zip(positions_GL, starts_G.tolist(), *blocks, strict=True):
            keep_mask, padding = np.unpackbits(bits[8 * low : 8 * (high + 1)]), max(-start, 0)
            positions = keep_mask.view(bool).nonzero()[0] + 64 * low
            positions = positions[start + padding - ranks[low] :][: length - padding]
            row[:padding], row[padding : padding + len(positions)] = -1, positions
        return positions_GL
