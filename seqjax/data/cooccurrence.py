"""GloVe's co-occurrence counts, made in bounded memory and mapped from the cache."""

import functools
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse

from seqjax.data import cache
from seqjax.data.corpus import Corpus
from seqjax.data.permutation import Array, derive_permutation_key, permute_indices
from seqjax.data.ragged import Ragged
from seqjax.data.vocabulary import EOS_ID, UNK_ID

log = logging.getLogger(__name__)

EVENTS = 2**21
"""About the most pairs of tokens that are in memory at a time."""
MIN_STEPS = 32
MIN_TILES = 64
"""A step uses fewer tiles, down to `MIN_TILES`, so that an epoch has about `MIN_STEPS` steps."""


class Cells(NamedTuple):
    """One step's tiles, each a word and some of its partners.

    Attributes:
      ids: [G, 1 + N], the word and then the partners. Padding repeats the word.
      counts: [G, 1 + N], how often each occurs near the word; 0 for the first and for padding.
      tokens: [G], each tile's share of the text's tokens.
    """

    ids: np.ndarray
    counts: np.ndarray
    tokens: np.ndarray


class CellBatcher:
    """An epoch has each pair of words once, in tiles that are shuffled by the seed."""

    def __init__(self, corpus: Corpus, window: int, batch_size: int, seq_len: int) -> None:
        build = functools.partial(_write_tiles, corpus, window, seq_len)
        _, folder = cache.entry(("cooccurrence", corpus.key, window, seq_len), build)
        self.tiles = cache.mapped(folder / "tiles.i32").reshape(-1, 2, 1 + seq_len)
        tiles_per_step = min(batch_size, max(MIN_TILES, -(-len(self.tiles) // MIN_STEPS)))
        self.batch_size, self.steps_per_epoch = batch_size, -(-len(self.tiles) // tiles_per_step)
        self.token_count = len(corpus.splits["train"])

    def __call__(self, steps: np.ndarray, seed: int) -> Cells:
        epochs_K, offsets_K = np.divmod(steps, self.steps_per_epoch)
        parts, epoch_shape = [], (self.steps_per_epoch, self.batch_size)
        for epoch in np.unique(epochs_K).tolist():
            steps_K, key = offsets_K[epochs_K == epoch], derive_permutation_key(seed, epoch)
            parts.append(gather_cells(self.tiles, steps_K, key, epoch_shape, self.token_count))
        return Cells(*map(np.concatenate, zip(*parts, strict=True)))


def gather_cells(
    tiles: Array, steps_K: Array, key: Array, epoch_shape: tuple[int, int], token_count: int
) -> Cells:
    """Returns the batches of K steps of one epoch.

    Args:
      tiles: int32 of shape [T, 2, 1 + N]: each tile's ids, and the bits of its float32 counts.
      steps_K: the steps, counted from the start of the epoch.
      key: selects the epoch's permutation of the tiles.
      epoch_shape: the steps of an epoch and the tiles of a step. Empty tiles pad T to fill it.
      token_count: the length of the text.
    """
    steps_per_epoch, batch_size = epoch_shape
    slots_KG = steps_K[:, None] * batch_size + np.arange(batch_size, dtype=np.int32)
    indices_KG = permute_indices(key, slots_KG, steps_per_epoch * batch_size)
    tiles_KG2M, is_valid_KG = tiles.take(indices_KG, 0, mode="clip"), indices_KG < len(tiles)
    counts_KGM = tiles_KG2M[:, :, 1].view(np.float32) * is_valid_KG[..., None]
    tokens_KG = is_valid_KG * np.float32(token_count / len(tiles))
    return Cells(tiles_KG2M[:, :, 0], counts_KGM, tokens_KG)


def count_pairs(
    ids: np.ndarray, counts: np.ndarray, window: int, scratch: Path
) -> Iterator[tuple[int, scipy.sparse.csr_array]]:
    """The lower triangle of the counts, in bands of rows, each after the number of its first row.

    A pair on one line, d places apart once `<unk>` is dropped, counts 1 / d. One pass files each
    token's position under its word's band, in `scratch`. Each band is then counted by itself.
    """
    size = max(EVENTS // (2 * window), 1)
    known = (chunk[chunk != UNK_ID] for chunk in cache.chunks([ids]))
    margin = np.full(window, EOS_ID, np.int32)
    cache.write(scratch / "text", itertools.chain([margin], known, [margin]))
    text = cache.mapped(scratch / "text")
    before = np.cumsum(np.append([0] * (UNK_ID + 2), counts[UNK_ID + 1 :]))
    firsts = np.unique(before[:-1] // size, return_index=True)[1]
    positions = _by_band(text, firsts, before, scratch / "positions")
    windows = np.lib.stride_tricks.sliding_window_view(text, 2 * window + 1)
    for first, stop in itertools.pairwise([*firsts.tolist(), len(counts)]):
        band = positions[before[first] : before[stop]]
        parts = (windows[band[at : at + size] - window] for at in range(0, len(band), size))
        empty = scipy.sparse.csr_array((stop - first, len(counts)))
        yield first, sum((_count(part, first, empty.shape) for part in parts), empty)


def _by_band(text: np.ndarray, firsts: np.ndarray, before: np.ndarray, path: Path) -> np.ndarray:
    """The position of every word, sorted by band."""
    # A full disk kills a process that writes to a sparse mapped file, so the file is filled first.
    cache.write(path, (np.zeros(2 * len(chunk), np.int32) for chunk in cache.chunks([text])))
    positions, ends, start = np.memmap(path, np.int64, "r+", shape=before[-1]), before[firsts], 0
    bands_V = np.searchsorted(firsts, np.arange(len(before) - 1), side="right") - 1
    bands_V = bands_V.astype(np.min_scalar_type(len(firsts)))
    for chunk in cache.chunks([text]):
        (words,) = np.nonzero(chunk != EOS_ID)
        bands = bands_V[chunk[words]]
        sizes = np.bincount(bands, minlength=len(firsts))
        places = np.repeat(ends - (np.cumsum(sizes) - sizes), sizes) + np.arange(len(words))
        positions[places] = start + words[np.argsort(bands, kind="stable")]
        ends, start = ends + sizes, start + len(chunk)
    return np.asarray(positions)


def _count(windows_TM: np.ndarray, first: int, shape: tuple[int, int]) -> scipy.sparse.csr_array:
    """Counts each window's middle word with those around it that have no higher id."""
    window = windows_TM.shape[1] // 2
    windows_MT = np.ascontiguousarray(windows_TM.T)
    words_T, bits, keys = windows_MT[window], window.bit_length(), []
    rows_T = (words_T - first).astype(np.int64) * shape[1]
    for side in (-1, 1):
        on_line_T = np.ones(len(words_T), bool)
        for distance in range(1, window + 1):
            others_T = windows_MT[window + side * distance]
            on_line_T &= others_T != EOS_ID
            keys.append(((rows_T + others_T) << bits | distance)[on_line_T & (others_T <= words_T)])
    events = np.concatenate(keys)
    events.sort()
    cells = events >> bits
    (starts,) = np.nonzero(np.diff(cells, prepend=-1))
    sums = np.add.reduceat(1 / (events & (1 << bits) - 1), starts)
    return scipy.sparse.csr_array((sums, np.divmod(cells[starts], shape[1])), shape)


def _write_tiles(corpus: Corpus, window: int, size: int, folder: Path) -> None:
    log.info("Counting co-occurrences")
    bands = count_pairs(corpus.splits["train"], corpus.vocabulary.counts, window, folder)
    cache.write(folder / "tiles.i32", (_tiles(first, band, size) for first, band in bands))
    for scratch in ("text", "positions"):
        (folder / scratch).unlink()


def _tiles(first: int, band: scipy.sparse.csr_array, size: int) -> np.ndarray:
    """Ids and the bits of counts, [tiles, 2, 1 + size]. A word's partners are dealt out in turn."""
    lengths = np.diff(band.indptr)
    tiles_W = -(-lengths // size)
    tiles = np.zeros((tiles_W.sum(), 2, 1 + size), np.int32)
    tiles[:, 0] = np.repeat(first + np.arange(len(lengths)), tiles_W)[:, None]
    places = Ragged.of((), lengths).places
    columns, rows = np.divmod(places, np.repeat(tiles_W, lengths))
    rows += np.repeat(np.cumsum(tiles_W) - tiles_W, lengths)
    tiles[rows, 0, 1 + columns] = band.indices
    tiles[rows, 1, 1 + columns] = band.data.astype(np.float32).view(np.int32)
    return tiles
