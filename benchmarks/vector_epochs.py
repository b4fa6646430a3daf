"""Whole training epochs of the word-vector experiments, on generated text."""

import itertools
from typing import Any

import numpy as np

from benchmarks.engines import build_engine, build_task, run_steps
from benchmarks.timing import Work, zipf_ids

LINE_LENGTH = 1000
"""word2vec's maximum sentence length."""


def read_settings(experiment: str, for_accelerator: bool) -> dict[str, Any]:
    """Returns an experiment's settings, with its accelerator batch if `for_accelerator`."""
    import seqjax
    from seqjax.config import DEFAULTS, flatten

    config = seqjax.experiment(experiment)
    settings = {key: value for key, value in flatten(config).items() if key in DEFAULTS}
    if for_accelerator:
        settings |= flatten(config.get("accelerator_defaults") or {"train.batch_size": 2048})
    return settings


def build_epochs(
    experiment: str, num_words: int, token_count: int, overrides: dict[str, Any] | None = None
) -> Work:
    """Returns work that trains the next epoch, and counts the text's words before subsampling.

    A whole epoch is the unit so that every turn includes subsampling and batch building.

    Args:
      experiment: `skipgram`, `cbow`, `fasttext` or `glove`.
      num_words: the vocabulary size.
      token_count: the text's length. Tiles are shortened if an epoch has fewer than 64 steps.
      overrides: settings that replace the experiment's.
    """
    import jax

    from seqjax.data.vocabulary import EOS_ID, FIRST_WORD
    from seqjax.training.step import MAX_STEPS

    ids = FIRST_WORD + zipf_ids(num_words - FIRST_WORD, token_count)
    ids[LINE_LENGTH :: LINE_LENGTH + 1] = EOS_ID
    counts = np.bincount(ids, minlength=num_words)
    word_count = int(counts[FIRST_WORD:].sum())
    settings = read_settings(experiment, jax.default_backend() != "cpu") | (overrides or {})
    task = build_task(counts, ids, settings)
    engine, first_steps = build_engine(task), itertools.count(0, task.steps_per_epoch)

    def work() -> int:
        run_steps(engine, next(first_steps), task.steps_per_epoch, MAX_STEPS)
        return word_count

    return work
