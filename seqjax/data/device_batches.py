"""Builds word-vector batches on the default device. They equal those that the host builds."""

import abc
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from seqjax.data import pcg64, windows
from seqjax.data.cooccurrence import CellBatcher, Cells, gather_cells
from seqjax.data.permutation import derive_permutation_key
from seqjax.data.windows import WindowBatcher, Windows

_WORD_BITS = 32
MAX_INDEX = 2**31 - 2**20
"""Positions and ranks are int32 on the device, and need room for padding."""


class DeviceBatcher(abc.ABC):
    """The counterpart of a host batcher. Its data is transferred once, at the first call.

    Attributes:
      max_index: an upper bound of the indices that it computes.
      min_bytes: the device memory that it needs for one seed.
    """

    max_index: int
    min_bytes: int

    def __init__(self, steps_per_epoch: int) -> None:
        self._steps_per_epoch = steps_per_epoch

    def __call__(self, steps: np.ndarray, seed: int, step_capacity: int) -> Any:
        """Returns the batches of `steps`, stacked, with the last repeated up to `step_capacity`."""
        steps_K = np.pad(steps, (0, step_capacity - len(steps)), mode="edge")
        epochs_K, offsets_K = np.divmod(steps_K, self._steps_per_epoch)
        start_epoch, *later_epochs = np.unique(epochs_K).tolist()
        batches = self._build_batches(offsets_K.astype(np.int32), seed, start_epoch)
        for epoch in later_epochs:
            later_batches = self._build_batches(offsets_K.astype(np.int32), seed, epoch)
            batches = _select_steps(epochs_K == epoch, later_batches, batches)
        return batches

    @abc.abstractmethod
    def _build_batches(self, steps_K: np.ndarray, seed: int, epoch: int) -> Any:
        """Returns the batches of `steps_K`, which count from the start of `epoch`."""


@jax.jit
def _select_steps(mask_K: jax.Array, on_true: Any, on_false: Any) -> Any:
    return jax.tree.map(functools.partial(jax.vmap(jnp.where), mask_K), on_true, on_false)


class _Subsample(NamedTuple):
    """A keep mask as uint32 words, lowest bit first, and the kept tokens up to each word's end."""

    words: jax.Array
    cumulative_counts: jax.Array


class DeviceWindowBatcher(DeviceBatcher):
    """Subsamples the text once per epoch and seed, and gathers the tiles from it.

    The subsamples of the most recently used seeds are retained, within `max_bytes` in total.
    """

    def __init__(self, batcher: WindowBatcher, max_bytes: int) -> None:
        super().__init__(batcher.steps_per_epoch)
        self._batcher = batcher
        self._subsamples: dict[int, tuple[int, _Subsample]] = {}
        subsample_bytes = 8 * -(-len(batcher.ids) // _WORD_BITS)
        text_bytes = 2 * batcher.ids.nbytes  # XLA stores each token's random bits temporarily.
        self._max_subsamples = max(1, (max_bytes - text_bytes) // subsample_bytes)
        self.min_bytes = text_bytes + subsample_bytes
        max_rank = batcher.batch_size * batcher.stream_length + batcher.window
        self.max_index = max(len(batcher.ids), max_rank)

    @functools.cached_property
    def _text(self) -> tuple[jax.Array, jax.Array]:
        return jax.device_put((self._batcher.ids, self._batcher.probabilities_V))

    def _get_subsample(self, seed: int, epoch: int) -> _Subsample:
        entry = self._subsamples.pop(seed, None)
        if entry is None or entry[0] != epoch:
            if len(self._subsamples) == self._max_subsamples:
                del self._subsamples[next(iter(self._subsamples))]
            generator = windows.create_subsample_generator(seed, epoch)
            blocks = pcg64.split_stream(generator, len(self._batcher.ids))
            entry = epoch, _draw_subsample(*self._text, blocks)
        self._subsamples[seed] = entry
        return entry[1]

    def _build_batches(self, steps_K: np.ndarray, seed: int, epoch: int) -> Windows:
        batcher, subsample = self._batcher, self._get_subsample(seed, epoch)
        shape = batcher.batch_size, batcher.stream_length, batcher.seq_len, batcher.window
        return _build_windows(self._text[0], subsample, steps_K, *shape)


@jax.jit
def _draw_subsample(
    ids: jax.Array, probabilities_V: jax.Array, blocks: pcg64.StreamBlocks
) -> _Subsample:
    pair_draws = pcg64.draw_uniform_pairs(blocks)
    ids_P2 = jnp.pad(ids, (0, 2 * len(pair_draws[0]) - len(ids))).reshape(-1, 2)
    bits = jnp.uint32(0)
    for parity, draws_P in enumerate(pair_draws):
        keep_mask_P = windows.compute_keep_mask(ids_P2[:, parity], draws_P, probabilities_V)
        keep_mask_P &= 2 * jnp.arange(len(ids_P2)) + parity < len(ids)
        shifts = np.arange(parity, _WORD_BITS, 2, dtype=np.uint32)
        bits |= keep_mask_P.reshape(-1, len(shifts)).astype(np.uint32) << shifts
    words = bits.sum(axis=1)
    return _Subsample(words, jnp.cumsum(jnp.bitwise_count(words), dtype=np.int32))


@functools.partial(jax.jit, static_argnames=("batch_size", "stream_length", "seq_len", "window"))
def _build_windows(
    ids: jax.Array,
    subsample: _Subsample,
    steps_K: jax.Array,
    batch_size: int,
    stream_length: int,
    seq_len: int,
    window: int,
) -> Windows:
    starts_KG = steps_K[:, None] * seq_len + jnp.arange(batch_size) * stream_length
    ranks_KGM = starts_KG[..., None] + jnp.arange(-window, seq_len + window)
    return windows.gather_windows(ids, _find_positions(subsample, ranks_KGM, len(ids)), window)


def _find_positions(subsample: _Subsample, ranks: jax.Array, token_count: int) -> jax.Array:
    """Returns the position of the kept token of each rank: -1 before, `token_count` after them.

    Two unrolled binary searches find the word of the keep mask, and the bit within it.
    """
    counts = subsample.cumulative_counts
    word_indices = jnp.zeros_like(ranks)
    for level in reversed(range(len(counts).bit_length())):
        candidates = word_indices + 2**level
        is_reachable = counts.take(candidates - 1, mode="clip") <= ranks
        word_indices = jnp.where(is_reachable, candidates, word_indices)
    words = subsample.words.take(word_indices, mode="clip")
    # The kept token is the highest bit from which `remaining` bits of the word are set.
    remaining = counts.take(word_indices, mode="clip") - ranks
    bit_indices = jnp.zeros_like(words)
    for stride in (16, 8, 4, 2, 1):
        candidates = bit_indices + stride
        is_reachable = jnp.bitwise_count(words >> candidates) >= remaining
        bit_indices = jnp.where(is_reachable, candidates, bit_indices)
    positions = word_indices * _WORD_BITS + bit_indices.astype(np.int32)
    return jnp.where(ranks < 0, -1, jnp.where(ranks < counts[-1], positions, token_count))


class DeviceCellBatcher(DeviceBatcher):
    """Gathers GloVe's tiles in the order of the epoch."""

    def __init__(self, batcher: CellBatcher) -> None:
        super().__init__(batcher.steps_per_epoch)
        self._batcher = batcher
        self.min_bytes = batcher.tiles.nbytes
        self.max_index = batcher.steps_per_epoch * batcher.batch_size

    @functools.cached_property
    def _tiles(self) -> jax.Array:
        return jax.device_put(self._batcher.tiles)

    def _build_batches(self, steps_K: np.ndarray, seed: int, epoch: int) -> Cells:
        batcher, key = self._batcher, derive_permutation_key(seed, epoch)
        epoch_shape = batcher.steps_per_epoch, batcher.batch_size
        return _gather_cells(self._tiles, steps_K, key, epoch_shape, batcher.token_count)


_gather_cells = jax.jit(gather_cells, static_argnames=("epoch_shape", "token_count"))
