"""Runs, from their configs to finished folders."""

import contextlib
import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from seqjax import custom, files, machine, provenance
from seqjax.config import Settings, flatten, show
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.plan import command_for
from seqjax.schema import BUDGET_KEYS, SOURCE_KEYS, Config
from seqjax.tasks.base import Task
from seqjax.training.progress import Budget, Prune, Watcher

if TYPE_CHECKING:
    from seqjax.training.engine import Setup
    from seqjax.training.member import Member

log = logging.getLogger(__name__)

Watch = Callable[[str], contextlib.AbstractContextManager[Watcher | None]]
"""Given a run's label, a context that follows its training, such as a progress bar."""

FREE_KEYS = (
    *BUDGET_KEYS,
    *(f"data.{key}" for key in SOURCE_KEYS),
    *("head.paths", "model.pretrained", "train.init_from"),
    *("train.checkpoint_seconds", "train.micro_batches", "train.shard_tables"),
)
"""The keys that may change when a run resumes. Files may move: their content is compared."""


class Job(NamedTuple):
    """A run that is to be made. `label` names it in the log."""

    config: Config
    folder: RunFolder
    label: str


def check_same(path: object, stored: Settings, wanted: Settings) -> None:
    """Refuses a folder whose settings are not the wanted ones."""
    changes = [
        f"{key} is {show(stored[key])} there, not {show(value)}"
        for key, value in wanted.items()
        if key in stored and key not in FREE_KEYS and stored[key] != value
    ]
    if changes:
        raise InputError(
            f"{path} holds another config ({'; '.join(changes[:3])}); choose another --workdir"
        )


def check_folder(config: Config, task: Task, folder: RunFolder) -> bool:
    """Refuses a folder that holds anything but this run. Says whether the budget has grown."""
    folder.check_vacant()
    if not folder.exists():
        return False
    stored, origin = folder.config(), folder.provenance()
    check_same(folder.path, flatten(stored), flatten(config))
    if origin and (origin["data_hash"] != task.data_hash or folder.word_paths() != task.paths):
        raise InputError(
            f"{folder.path} holds a run with other data, starting weights or code; choose another "
            "--workdir"
        )
    if not task.trains:
        return False
    old, new = (Budget.of(c.train, task.steps_per_epoch) for c in (stored, config))
    if new.steps < old.steps or new.seconds < old.seconds:
        budget = ", ".join(f"{key}={value}" for key, value in _budget(stored).items())
        raise InputError(
            f"{folder.path} holds a run with the budget {budget}, which can grow but not shrink "
            "or change its kind; choose another --workdir"
        )
    return (new.steps, new.seconds) != (old.steps, old.seconds)


def has_ended(job: Job, task: Task) -> bool:
    """Whether there is nothing left to do. A run that failed is tried again."""
    grown = check_folder(job.config, task, job.folder)
    return not grown and (job.folder.result() or {"status": "failed"})["status"] != "failed"


def run_together(
    jobs: list[Job], task: Task, setup: "Setup | None", watch: Watch, prune: Prune | None = None
) -> None:
    """Starts, resumes or extends runs side by side, and writes the result of each as it ends.

    A counted model has no `setup`.
    """
    with contextlib.ExitStack() as stack:
        for job in jobs:
            stack.enter_context(job.folder.locked())
        if not (jobs := [job for job in jobs if not has_ended(job, task)]):
            return
        for job in jobs:
            _prepare(job, task)
        if not setup:
            for job in jobs:
                log.info("%s", job.label)
                result = {"status": "finished"} | task.finish(None, job.folder)
                files.write_json(job.folder.result_file, result)
            return
        from seqjax.training.loop import train

        labels = "\n".join(job.label for job in jobs)
        watcher = stack.enter_context(watch("Side by side:\n" * (len(jobs) > 1) + labels))
        ending = train(task, [job[:2] for job in jobs], setup, watcher, prune)
        for member in stack.enter_context(contextlib.closing(ending)):
            result = _result(member, task) | {"train/pack_size": len(jobs)}
            files.write_json(member.folder.result_file, result)
            if result["status"] != "finished":
                log.info("  %s: %s", member.folder.path.name, result["status"])


def mark_failed(job: Job, task: Task, reason: str) -> None:
    """Records why a run stopped, unless it had ended by then."""
    with job.folder.locked():
        if not has_ended(job, task):
            log.error("%s failed: %s", job.label, reason)
            _prepare(job, task)
            files.write_json(job.folder.result_file, {"status": "failed", "reason": reason})


def _prepare(job: Job, task: Task) -> None:
    """Writes all that a run's folder holds before training."""
    config, folder, _ = job
    grown, origin = check_folder(config, task, folder), folder.provenance()
    if grown and origin:
        origin["extended_from"].append(_budget(folder.config()) | {"result": folder.result()})
        files.write_json(folder.provenance_file, origin | {"command": command_for(config)})
    for outdated in (folder.result_file, folder.report, folder.vectors_file, folder.exhibits_file):
        outdated.unlink(missing_ok=True)
    folder.write_config(config)
    if not origin or folder.changed_files():
        task.data.store(folder.path)
    if not origin:
        custom.store(config, folder.path)
        if task.paths:
            files.write_json(folder.word_paths_file, task.paths)
        origin = provenance.describe(task.data_hash, task.data, _device(task))
        origin |= {"command": command_for(config), "checksums": folder.checksums()}
        files.write_json(folder.provenance_file, origin)


def _device(task: Task) -> str:
    if not task.trains:
        return machine.processor()
    from seqjax import devices

    return devices.kind()


def _result(member: "Member", task: Task) -> dict[str, Any]:
    if member.error:
        return {"status": "diverged", "reason": str(member.error)}
    figures = member.figures(task.steps_per_epoch)
    if member.pruned:
        reason = f"behind the median of the earlier trials at step {member.progress.step:,}"
        return {"status": "pruned", "reason": reason, **figures}
    if figures["train/stopped_early"]:
        log.info("Stopped early: no better score since step %d", member.progress.best_step)
    scores = task.finish(member.final_params(), member.folder)
    if not all(isinstance(score, str) or math.isfinite(score) for score in scores.values()):
        reason = "a final score is not finite; try a lower optim.learning_rate"
        return {"status": "diverged", "reason": reason}
    return {"status": "finished", **scores, **figures}


def _budget(config: Config) -> Settings:
    return {key: value for key, value in flatten(config).items() if key in BUDGET_KEYS and value}
