"""Which jobs share a program, and which train side by side."""

import logging
import math
import time
from collections.abc import Iterator

import numpy as np

from seqjax import devices, schema
from seqjax.groups import group
from seqjax.runner import Job
from seqjax.tasks.base import Task
from seqjax.tasks.registry import Tasks
from seqjax.training.engine import Engine, Setup
from seqjax.training.progress import Budget
from seqjax.training.step import MAX_STEPS, Recipe

log = logging.getLogger(__name__)

MAX_LANES = 64
"""The most runs that one device trains side by side, unless the user asks for more."""
WORTH_TRYING = 60.0
"""A pack must be compiled to be timed. Runs that take fewer seconds in all go one by one."""
_TRACED_FIELDS = ("dropout", "attention_dropout", "weight_decay", "clip_norm", "row_clip")
"""The fields of `Recipe` that only record whether a traced value is nonzero."""


def packs(
    jobs: list[Job], tasks: Tasks, launch: schema.Launch, device_count: int
) -> Iterator[tuple[list[Job], Setup]]:
    """The jobs in packs that train side by side, each with how it is to be trained."""
    for sharing in sharing_a_program(jobs, tasks):
        task = tasks(sharing[0].config)
        solo = Setup(Recipe.of([job.config for job in sharing]), device_count)
        in_step = group(sharing, lambda job: (job.config.train, job.folder.latest_step()))
        for (train, _), alike in in_step.items():
            width = 1
            if len(alike) > 1 and not train.seconds and not launch.coordinator:
                width = _even(len(alike), launch.pack or _best_width(alike, task, solo))
            for start in range(0, len(alike), width):
                pack = alike[start : start + width]
                yield pack, solo._replace(width=width if len(pack) > 1 else 1)


def sharing_a_program(jobs: list[Job], tasks: Tasks) -> list[list[Job]]:
    """The jobs in groups that differ only in traced values."""

    def program(job: Job) -> object:
        traced = dict.fromkeys(_TRACED_FIELDS)
        return tasks(job.config), *(Recipe.of([job.config])._asdict() | traced).values()

    return list(group(jobs, program).values())


def split_into_array_elements(
    jobs: list[Job], tasks: Tasks, launch: schema.Launch
) -> list[list[Job]]:
    """Returns the jobs of each element of a Slurm array."""
    size = launch.pack or 1
    return [
        sharing[start : start + size]
        for sharing in sharing_a_program(jobs, tasks)
        for start in range(0, len(sharing), size)
    ]


def _even(count: int, most: int) -> int:
    """The smallest width that needs no more packs than the width `most` does."""
    return math.ceil(count / math.ceil(count / most))


def _best_width(jobs: list[Job], task: Task, solo: Setup) -> int:
    """1, or the widest pack that fits in memory, whichever a short trial finds faster."""
    configs = [job.config for job in jobs]
    steps = Budget.of(configs[0].train, task.steps_per_epoch).steps - jobs[0].folder.latest_step()
    try:
        alone, memory = _trial(task, configs[:1], solo)
        # A run in a pack lies whole on one device, beside its best parameters and a checkpoint.
        lanes = min(MAX_LANES, devices.free_memory() // (3 * max(memory, 1) * solo.devices))
        width = _even(len(jobs), max(1, lanes * solo.devices))
        if width == 1 or alone * steps * len(jobs) < WORTH_TRYING:
            return 1
        packed = _trial(task, configs[:width], solo._replace(width=width))[0] / width
    except Exception:  # The runs meet a lasting error again, and record it.
        log.debug("The trial of a pack failed", exc_info=True)
        return 1
    log.info(
        f"A step takes {1e3 * alone:.3g} ms alone, and {1e3 * packed:.3g} in a pack of {width}"
    )
    return width if packed < 0.9 * alone else 1


def _trial(task: Task, configs: list[schema.Config], setup: Setup) -> tuple[float, int]:
    """The seconds that a step takes, and the bytes that it needs."""
    engine = Engine(task, configs, setup)
    for size in (1, 2, 8, MAX_STEPS):
        start = time.perf_counter()
        engine.advance(0, size, np.zeros((len(configs), MAX_STEPS)))()
        seconds = time.perf_counter() - start
        if size > 1 and seconds > 0.1:
            break
    return seconds / size, engine.memory
