"""Training engines on generated text, and dispatches that overlap as in the training loop."""

import hashlib
from typing import Any

import numpy as np

from benchmarks.timing import zipf_counts, zipf_ids

ACCELERATOR_DISPATCH_COUNT = 4
"""The overlapped dispatches per call of a `Work` on an accelerator. A CPU runs one."""


def build_task(counts: np.ndarray, ids: np.ndarray, settings: dict[str, Any]) -> Any:
    """Returns the task of `settings` for the training text `ids` and the word counts `counts`."""
    from seqjax.config import validate
    from seqjax.data.corpus import Corpus
    from seqjax.data.vocabulary import Vocabulary
    from seqjax.tasks.registry import task_class

    config = validate({"train.epochs": 1, **settings})
    vocabulary = Vocabulary([str(word) for word in range(len(counts))], counts)
    ids = ids.astype(np.int32)
    corpus = Corpus(hashlib.sha256(ids).hexdigest(), vocabulary, {"train": ids})
    return task_class(config.model.name)(config, corpus, None)


def build_engine(task: Any, pack: int = 1) -> Any:
    """Returns the engine that trains `pack` copies of the task's run."""
    from seqjax.training.engine import Engine, Setup
    from seqjax.training.step import Recipe

    return Engine(task, [task.config] * pack, Setup(Recipe.of([task.config]), width=pack))


def build_zipf_engine(num_words: int, settings: dict[str, Any], pack: int = 1) -> Any:
    """Returns the engine for `pack` copies of a run on two million tokens of Zipf text."""
    ids = zipf_ids(num_words, 2_000_000)
    return build_engine(build_task(zipf_counts(num_words), ids, settings), pack)


def choose_dispatches(cpu_size: int, accelerator_size: int | None = None) -> tuple[int, int]:
    """Returns the steps per dispatch and per call of a `Work`, for the default backend.

    An `accelerator_size` of None selects the longest dispatch.
    """
    import jax

    from seqjax.training.step import MAX_STEPS

    if jax.default_backend() == "cpu":
        return cpu_size, cpu_size
    size = accelerator_size or MAX_STEPS
    return size, size * ACCELERATOR_DISPATCH_COUNT


def run_steps(
    engine: Any, first_step: int, step_count: int, size: int, pack: int = 1, factor: float = 1.0
) -> np.ndarray:
    """Runs steps to completion. Each dispatch is queued before the previous one is read.

    Args:
      engine: the engine of `pack` runs.
      first_step: the index of the first step.
      step_count: the number of steps.
      size: the maximum steps per dispatch.
      pack: the number of runs.
      factor: the learning rate's multiplier.

    Returns:
      Each step's summed loss, weight and token count, of shape [pack, step_count, 3].

    Raises:
      FloatingPointError: if a loss is not finite.
    """
    from seqjax.training.step import MAX_STEPS

    factors, stop = np.full((pack, MAX_STEPS), factor), first_step + step_count
    results, pending = [], []
    for step in range(first_step, stop, size):
        pending.append(engine.advance(step, min(size, stop - step), factors))
        if len(pending) > 1:
            results.append(pending.pop(0)())
    statistics = np.concatenate([*results, pending[0]()], axis=1)
    if not np.isfinite(statistics).all():
        raise FloatingPointError(f"a loss in steps {first_step} to {stop - 1} is not finite")
    return statistics
