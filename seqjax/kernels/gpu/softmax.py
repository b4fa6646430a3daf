"""The exact softmax over a padded table, in a static number of tiles of positions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from seqjax.kernels.gpu.matmul import VOCABULARY_ALIGNMENT
from seqjax.kernels.precision import cast_to_compute_dtype, multiply_to_float32
from seqjax.kernels.reference import softmax as reference
from seqjax.kernels.shapes import MASKED_LOGIT, ceil_divide, gather_rows, pad_to_multiple
from seqjax.kernels.sharding import count_shards, reduce_max_over_vmap, shard_along_axis
from seqjax.kernels.softmax_vjp import LossAndGradients, define_cross_entropy

MAX_LOGITS = 2**29
"""The number of logits in one tile on one device, down to tiles of `MIN_TILE_SIZE` positions."""
MIN_TILE_SIZE = 128
CAPACITY_MARGIN = 1.25
"""Real text has bursts of rare words, and an overflow costs a pass over all positions."""

type _TileFunction = Callable[..., tuple[Any, jax.Array]]
"""(totals, *arrays with a row for each position of a tile) -> (totals, a row for each)."""


def compute_log_partition(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    active_N: jax.Array,
    capacity: int,
) -> jax.Array:
    table_WD, bias_W = _pad_vocabulary(table_VD, bias_V)

    def compute_tile(_: None, hidden_BD: jax.Array) -> tuple[None, jax.Array]:
        return None, jax.nn.logsumexp(hidden_BD @ table_WD.T + bias_W, axis=1)

    return _scan_active(compute_tile, None, (hidden_ND,), active_N, capacity, len(bias_W))[1]


def _compute_loss_and_gradients(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    targets_N: jax.Array,
    weights_N: jax.Array,
    capacity: int,
    smoothing: float,
) -> LossAndGradients:
    vocabulary_size = len(table_VD)
    table_WD, bias_W = _pad_vocabulary(cast_to_compute_dtype(table_VD), bias_V)

    def add_tile(
        totals: Any, hidden_BD: jax.Array, targets_B: jax.Array, weights_B: jax.Array
    ) -> tuple[Any, jax.Array]:
        logits_BW = jnp.float32(hidden_BD @ table_WD.T) + bias_W
        log_z_B = _compute_online_logsumexp(logits_BW)
        labels_BW = reference.build_labels(targets_B, smoothing, vocabulary_size, len(bias_W))
        if smoothing:
            label_logits_B = (labels_BW * logits_BW).sum(1)
        else:  # A gather saves a pass over the logits.
            label_logits_B = logits_BW[jnp.arange(len(targets_B)), targets_B]
        loss = (weights_B * (log_z_B - label_logits_B)).sum()
        d_logits_BW = weights_B[:, None] * (jnp.exp(logits_BW - log_z_B[:, None]) - labels_BW)
        terms = loss, multiply_to_float32(d_logits_BW.T, hidden_BD), d_logits_BW.sum(0)
        return jax.tree.map(jnp.add, totals, terms), multiply_to_float32(d_logits_BW, table_WD)

    zeros = jnp.zeros(()), jnp.zeros(table_WD.shape), jnp.zeros(bias_W.shape)
    arrays = cast_to_compute_dtype(hidden_ND), targets_N, weights_N
    (loss, d_table_WD, d_bias_W), d_hidden_ND = _scan_active(
        add_tile, zeros, arrays, weights_N != 0, capacity, len(bias_W)
    )
    return loss, (d_hidden_ND, d_table_WD[:vocabulary_size], d_bias_W[:vocabulary_size])


compute_cross_entropy = define_cross_entropy(_compute_loss_and_gradients)


def _compute_online_logsumexp(logits_BW: jax.Array) -> jax.Array:
    """Finds the maximum and the sum in one pass (Milakov and Gimelshein, 2018)."""

    def combine(a: Any, b: Any) -> tuple[jax.Array, jax.Array]:
        (a_max, a_sum), (b_max, b_sum) = a, b
        factor = jnp.exp(-jnp.abs(a_max - b_max))
        total = jnp.where(a_max > b_max, a_sum + factor * b_sum, b_sum + factor * a_sum)
        return jnp.maximum(a_max, b_max), total

    operands = logits_BW, jnp.ones_like(logits_BW)
    max_B, sum_B = jax.lax.reduce(operands, (MASKED_LOGIT, 0.0), combine, (1,))
    return max_B + jnp.log(sum_B)


def _pad_vocabulary(table_VD: jax.Array, bias_V: jax.Array) -> tuple[jax.Array, jax.Array]:
    return (
        pad_to_multiple(table_VD, 0, VOCABULARY_ALIGNMENT),
        pad_to_multiple(bias_V, 0, VOCABULARY_ALIGNMENT, MASKED_LOGIT),
    )


def _scan_active(
    function: _TileFunction,
    totals: Any,
    arrays: tuple[jax.Array, ...],
    active_N: jax.Array,
    capacity: int,
    column_count: int,
) -> tuple[Any, jax.Array]:
    """Applies `function` to the active positions. Those beyond `capacity` take one conditional."""
    size = len(active_N)
    capacity = 32 * ceil_divide(int(CAPACITY_MARGIN * capacity), 32)
    max_tile_size = max(MAX_LOGITS // column_count, MIN_TILE_SIZE) * count_shards()
    if capacity >= size:
        return _scan_tiles(function, totals, arrays, max_tile_size)
    # Each active position's index among the active ones, and the inverse permutation.
    ranks_N = jnp.where(active_N, jnp.cumsum(active_N) - 1, size)
    positions_N = jnp.full(size, size).at[ranks_N].set(jnp.arange(size), mode="drop")

    def scan_range(start: int, stop: int, totals: Any) -> tuple[Any, jax.Array]:
        subset = tuple(gather_rows(x, positions_N[start:stop]) for x in arrays)
        totals, rows = _scan_tiles(function, totals, subset, max_tile_size)
        return totals, gather_rows(rows, jnp.where(ranks_N < start, size, ranks_N - start))

    def add_overflow(totals: Any, rows: jax.Array) -> tuple[Any, jax.Array]:
        totals, overflow_rows = scan_range(capacity, size, totals)
        return totals, rows + overflow_rows

    overflows = reduce_max_over_vmap(positions_N[capacity] < size)
    return jax.lax.cond(overflows, add_overflow, lambda *x: x, *scan_range(0, capacity, totals))


def _scan_tiles(
    function: _TileFunction, totals: Any, arrays: tuple[jax.Array, ...], max_tile_size: int
) -> tuple[Any, jax.Array]:
    """A tile takes every `tile_count`-th position, so it is sharded as the batch is."""
    size = len(arrays[0])
    tile_count = ceil_divide(size, max_tile_size)
    if tile_count == 1:
        return function(totals, *map(shard_along_axis, arrays))

    def split_into_tiles(x: jax.Array) -> jax.Array:
        x = pad_to_multiple(x, 0, 8 * tile_count)
        return shard_along_axis(x.reshape(-1, tile_count, *x.shape[1:]).swapaxes(0, 1), 1)

    tiles = tuple(map(split_into_tiles, arrays))
    totals, rows = jax.lax.scan(lambda totals, tile: function(totals, *tile), totals, tiles)
    return totals, jax.lax.collapse(rows.swapaxes(0, 1), 0, 2)[:size]
