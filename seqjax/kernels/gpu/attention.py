"""Attention that stores no weights: by cuDNN where it applies, and otherwise in query blocks."""

import functools

import jax
import jax.numpy as jnp

from seqjax.kernels import dispatch
from seqjax.kernels.gpu.matmul import multiply_matrices
from seqjax.kernels.precision import cast_to_compute_dtype
from seqjax.kernels.reference import attention as reference
from seqjax.kernels.reference.attention import AttentionMask, WeightTransform
from seqjax.kernels.shapes import ceil_divide, pad_to_multiple

QUERY_BLOCK_SIZE = 128
CUDNN_MAX_HEAD_SIZE = 128
_SEGMENT_PENALTY = 2.0**17
"""Subtracted from q · k across segments. Even divided by √128, its exponential underflows to 0."""

_compute_stored_attention = functools.partial(
    reference.compute_attention, multiply=multiply_matrices
)


def compute_attention(
    queries_BHTK: jax.Array,
    keys_BHKS: jax.Array,
    values_BHSK: jax.Array,
    mask: AttentionMask,
    causal: bool,
    transform_weights: WeightTransform | None,
) -> jax.Array:
    q, k, v = map(cast_to_compute_dtype, (queries_BHTK, keys_BHKS, values_BHSK))
    if transform_weights or mask.dense is not None:
        outputs_BTHK = _compute_stored_attention(q, k, v, mask, causal, transform_weights)
    elif _can_use_cudnn(q, k, mask):
        outputs_BTHK = _compute_cudnn_attention(q, k, v, mask, causal)
    else:
        outputs_BTHK = _compute_blockwise_attention(q, k, v, mask, causal)
    return cast_to_compute_dtype(outputs_BTHK)


def _can_use_cudnn(queries_BHTK: jax.Array, keys_BHKS: jax.Array, mask: AttentionMask) -> bool:
    *_, query_count, head_size = queries_BHTK.shape
    if mask.key_segments is not None or keys_BHKS.shape[3] % 2:
        head_size += 2 * _count_segment_bits(query_count, keys_BHKS.shape[3])
    return (
        queries_BHTK.dtype == jnp.bfloat16
        and head_size <= CUDNN_MAX_HEAD_SIZE
        and mask.last_keys is None
        and dispatch.has_cudnn_attention()
    )


def _count_segment_bits(query_count: int, key_count: int) -> int:
    """The id with all these bits set belongs to no segment."""
    return (max(query_count, key_count) + 1).bit_length()


def _compute_cudnn_attention(
    queries_BHTK: jax.Array,
    keys_BHKS: jax.Array,
    values_BHSK: jax.Array,
    mask: AttentionMask,
    causal: bool,
) -> jax.Array:
    """Calls cuDNN through `jax.nn.dot_product_attention`.

    Its `mask` argument would be a stored [T, S] matrix. Instead, queries and keys get two more
    channels for each bit of their segment ids, in which a product is -`_SEGMENT_PENALTY` where
    the bits differ and exactly 0 where they agree.
    """
    q, k, v = (x.swapaxes(1, 2) for x in (queries_BHTK, keys_BHKS.mT, values_BHSK))
    (_, query_count, _, head_size), key_count = q.shape, k.shape[1]
    bit_count = _count_segment_bits(query_count, key_count)
    # JAX requires even lengths. An added key is masked by its segment, unless it is in the future.
    q, k, v = (pad_to_multiple(x, 1, 2) for x in (q, k, v))
    if mask.key_segments is None and key_count % 2 and not (causal and query_count <= key_count):
        mask = AttentionMask(jnp.zeros((1, query_count), int), jnp.zeros((1, key_count), int))

    def append_bits(x: jax.Array, segments_BT: jax.Array, value: float) -> jax.Array:
        segments_BT = pad_to_multiple(segments_BT, 1, 2, 2**bit_count - 1)
        bits_BT1C = (segments_BT[..., None, None] >> jnp.arange(bit_count)) & 1
        channels = (value * jnp.concatenate([bits_BT1C, 1 - bits_BT1C], -1)).astype(x.dtype)
        return jnp.concatenate([x, jnp.broadcast_to(channels, (*x.shape[:3], 2 * bit_count))], -1)

    if mask.query_segments is not None and mask.key_segments is not None:
        q = append_bits(q, ~mask.query_segments, -_SEGMENT_PENALTY)
        k = append_bits(k, mask.key_segments, 1.0)
    q, k = (pad_to_multiple(x, 3, 8) for x in (q, k))
    outputs_BTHK = jax.nn.dot_product_attention(
        q,
        k,
        pad_to_multiple(v, 3, q.shape[3]),
        scale=head_size**-0.5,
        is_causal=causal,
        implementation="cudnn",
    )[:, :query_count, :, :head_size]
    if mask.query_segments is mask.key_segments:
        return outputs_BTHK
    has_keys_BT = _find_attending_queries(mask, causal, 2**bit_count)
    return jnp.where(has_keys_BT[..., None, None], outputs_BTHK, 0)


def _find_attending_queries(mask: AttentionMask, causal: bool, segment_count: int) -> jax.Array:
    """Returns whether each query attends to any key, [B, T]."""
    assert mask.query_segments is not None and mask.key_segments is not None
    key_count = mask.key_segments.shape[1]
    find_first_keys = jax.vmap(
        lambda segments_S: jax.ops.segment_min(jnp.arange(key_count), segments_S, segment_count)
    )
    first_keys_BT = jnp.take_along_axis(find_first_keys(mask.key_segments), mask.query_segments, 1)
    return first_keys_BT <= (jnp.arange(first_keys_BT.shape[1]) if causal else key_count - 1)


def _compute_blockwise_attention(
    queries_BHTK: jax.Array,
    keys_BHKS: jax.Array,
    values_BHSK: jax.Array,
    mask: AttentionMask,
    causal: bool,
) -> jax.Array:
    """The backward pass recomputes the weights of one block of queries at a time."""
    query_count = queries_BHTK.shape[2]
    # XLA would inline a single block, and reuse its weights in the backward pass.
    block_size = ceil_divide(query_count, max(ceil_divide(query_count, QUERY_BLOCK_SIZE), 2))
    block_size += -block_size % 8 if block_size > 8 else 0
    mask = mask.make_causal(query_count) if causal else mask
    # The gradients of the keys and the values are summed over the blocks in float32.
    keys_BHKS, values_BHSK = jnp.float32(keys_BHKS), jnp.float32(values_BHSK)

    def split_into_blocks(x_BT: jax.Array) -> jax.Array:
        x_BT = pad_to_multiple(x_BT, 1, block_size)
        return x_BT.reshape(len(x_BT), -1, block_size, *x_BT.shape[2:]).swapaxes(0, 1)

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def attend_block(block: tuple[jax.Array, AttentionMask]) -> jax.Array:
        queries_BQHK, block_mask = block
        block_mask = block_mask._replace(key_segments=mask.key_segments)
        operands = queries_BQHK.swapaxes(1, 2), keys_BHKS, values_BHSK
        return _compute_stored_attention(*operands, block_mask, False, None)

    blocks = queries_BHTK.swapaxes(1, 2), mask._replace(key_segments=None)
    outputs_NBQHK = jax.lax.map(attend_block, jax.tree.map(split_into_blocks, blocks))
    return jax.lax.collapse(outputs_NBQHK.swapaxes(0, 1), 1, 3)[:, :query_count]
