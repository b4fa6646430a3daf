"""Generated examples with the lengths of real sentences, and seqjax's training steps on them."""

import itertools
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.engines import build_engine, choose_dispatches, run_steps
from benchmarks.timing import Work, zipf_ids


def sentences(count: int, words: int, mean: int, side: int = 0) -> list[np.ndarray]:
    """Ids from 5 on. Lengths are log-normal, and the two sides of a pair differ by about 15%."""
    lengths = np.random.default_rng(0).lognormal(np.log(mean) - 0.06, 0.35, count)
    lengths = np.ceil(lengths * np.random.default_rng(side + 1).lognormal(0, 0.1, count)).astype(
        int
    )
    ids = zipf_ids(words - 5, lengths.sum())
    ids[: words - 5] = np.arange(words - 5)[: len(ids)]  # Every word occurs.
    return np.split(5 + ids, np.cumsum(lengths)[:-1])


def text(ids: np.ndarray) -> str:
    return " ".join(f"w{n}" for n in ids.tolist())


def by_length(lengths: Iterable[Any], size: int) -> list[np.ndarray]:
    """The peers' batches: examples of like length, so that they hardly pad, in a random order."""
    order = np.lexsort(np.atleast_2d(np.transpose(list(lengths)))[::-1])
    batches = [order[first : first + size] for first in range(0, len(order), size)]
    return [batches[n] for n in np.random.default_rng(0).permutation(len(batches))]


def prepared(experiment: str, lines: Iterable[str], settings: dict[str, Any]) -> tuple[Any, Any]:
    """An experiment's task and engine, on a file of these lines."""
    import seqjax
    from seqjax.plan import make_plan
    from seqjax.sweeps.grid import expand
    from seqjax.tasks.registry import Tasks

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train").write_text("\n".join(lines))
        data = {
            "data.train": f"{folder}/train",
            "data.tokenizer": "whitespace",
            "data.holdout": 0.01,
        }
        (point,) = expand(make_plan(seqjax.experiment(experiment), data | settings))
        task = Tasks()(point.config)
    return task, build_engine(task)


def training(
    experiment: str,
    lines: Iterable[str],
    settings: dict[str, Any],
    size: int,
    accelerator_size: int | None = None,
) -> Work:
    """Returns training steps, batching included, counted in thousands of non-padding tokens.

    `size` and `accelerator_size` are the arguments of `choose_dispatches`.
    """
    _, engine = prepared(experiment, lines, settings)
    size, step_count = choose_dispatches(size, accelerator_size)
    first_steps = itertools.count(0, step_count)

    def work() -> float:
        statistics = run_steps(engine, next(first_steps), step_count, size, factor=0.01)
        return statistics[..., 2].sum() / 1e3

    return work


def build_precision_settings(dtype: str, attention_dropout: bool) -> dict[str, Any]:
    """Returns the settings for `dtype` and, unless `attention_dropout`, for disabling it."""
    settings: dict[str, Any] = {"train.dtype": dtype}
    if not attention_dropout:
        settings["model.attention_dropout"] = 0.0
    return settings
