"""The exact softmax over a table."""

import jax
import jax.numpy as jnp

from seqjax.kernels.reference.matmul import multiply_transposed


def compute_log_partition(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    active_N: jax.Array,
    capacity: int,
) -> jax.Array:
    return jax.nn.logsumexp(hidden_ND @ table_VD.T + bias_V, axis=1)


def compute_cross_entropy(
    hidden_ND: jax.Array,
    table_VD: jax.Array,
    bias_V: jax.Array,
    targets_N: jax.Array,
    weights_N: jax.Array,
    capacity: int,
    smoothing: float,
) -> jax.Array:
    logits_NV = multiply_transposed(hidden_ND, table_VD) + bias_V
    labels_NV = build_labels(targets_N, smoothing, len(table_VD), len(table_VD))
    losses_N = jax.nn.logsumexp(logits_NV, axis=1) - (labels_NV * logits_NV).sum(1)
    return (jax.lax.stop_gradient(weights_N) * losses_N).sum()


def build_labels(
    targets_N: jax.Array, smoothing: float, vocabulary_size: int, column_count: int
) -> jax.Array:
    """Returns each target's distribution, [N, `column_count`], with zeros past the vocabulary."""
    columns_W = jnp.arange(column_count)
    labels_NW = jnp.where(columns_W == targets_N[:, None], 1 - smoothing, 0.0)
    if smoothing:
        labels_NW += jnp.where(columns_W < vocabulary_size, smoothing / vocabulary_size, 0)
    return labels_NW
