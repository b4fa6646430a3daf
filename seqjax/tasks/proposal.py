"""Noise words that come with a batch, drawn for each position from an n-gram model."""

import numpy as np

from seqjax.data.batches import Noise
from seqjax.data.vocabulary import EOS_ID
from seqjax.models.ngram import NGramModel


def propose(
    model: NGramModel,
    inputs_BT: np.ndarray,
    targets_BT: np.ndarray,
    num_samples: int,
    rng: np.random.Generator,
) -> Noise:
    """Draws from the model's distribution after each input. A row's start counts as a line's."""
    width = model.order - 1
    padded = np.pad(inputs_BT, ((0, 0), (width, 0)), constant_values=EOS_ID)
    contexts = np.lib.stride_tricks.sliding_window_view(padded[:, 1:], width, axis=1)
    contexts_NW = contexts.reshape(-1, width)
    ids_NK, log_q_NK = model.sample(contexts_NW, num_samples, rng)
    grams = np.column_stack([contexts_NW, targets_BT.ravel()])
    target_log_q_N = model.score(grams.ravel())[width :: width + 1]
    shape = *targets_BT.shape, num_samples
    log_q, target_log_q = log_q_NK.reshape(shape), target_log_q_N.reshape(shape[:-1])
    return Noise(ids_NK.reshape(shape), log_q.astype(np.float32), target_log_q.astype(np.float32))
