"""Running jobs as a Slurm array, through submitit."""

import contextlib
import dataclasses
import logging
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import filelock

from seqjax import devices, files, schema
from seqjax.allocator import keep_freed_memory
from seqjax.errors import InputError, Interrupted, require
from seqjax.kernels import select_implementation
from seqjax.runner import Job, has_ended, mark_failed
from seqjax.sweeps.local import LocalRunner
from seqjax.sweeps.packing import split_into_array_elements
from seqjax.tasks.registry import Tasks

log = logging.getLogger(__name__)

MAX_POLL_SECONDS = 30
MAX_REQUEUES = 100
"""How often a job that meets its time limit goes back into the queue."""


@dataclasses.dataclass
class _Work:
    """What an element of the array does."""

    jobs: list[Job]
    launch: schema.Launch

    def __call__(self) -> None:
        keep_freed_memory()
        devices.cache_programs()
        logging.getLogger("seqjax").setLevel(logging.INFO)
        logging.getLogger("seqjax").addHandler(logging.StreamHandler())
        log.info("Running on %s", devices.describe(self.launch))
        while True:
            try:
                with select_implementation(self.launch.kernels):
                    return LocalRunner(Tasks(), self.launch, _announce)(self.jobs)
            except Interrupted as stop:
                # The runs are saved. submitit's handler now requeues the job, or lets it go on.
                signal.raise_signal(stop.signal_number)

    def checkpoint(self) -> Any:
        """Tells submitit that the same work may be queued again: it resumes from its folders."""
        return require("submitit", "slurm").helpers.DelayedSubmission(self)


def _announce(label: str) -> contextlib.nullcontext[None]:
    log.info("%s", label)
    return contextlib.nullcontext()


class SlurmRunner:
    """Submits the jobs that have not ended, and waits for them. Their logs go to `folder`."""

    def __init__(self, tasks: Tasks, options: schema.Options, folder: Path) -> None:
        self.submitit = require("submitit", "slurm")
        if not shutil.which("sbatch"):
            raise InputError("launch.on=slurm needs Slurm's sbatch, which is not on the PATH")
        self.tasks, self.launch, self.slurm = tasks, options.launch, options.slurm
        self.folder, self.ids_file = folder, folder / "jobs.json"

    def __call__(self, jobs: list[Job]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        submitted: dict[str, str] = {}
        # A job that an earlier launch left in the queue is waited for, and followed up if need be.
        while waiting := [job for job in self._open(jobs) if job.folder.path.name not in submitted]:
            with filelock.FileLock(self.folder / ".lock"):
                ids = files.read_json(self.ids_file) if self.ids_file.exists() else {}
                queued = _queued()
                new = [job for job in waiting if ids.get(job.folder.path.name) not in queued]
                submitted |= self._submit(new) if new else {}
                files.write_json(self.ids_file, ids := ids | submitted)
            _wait({ids[job.folder.path.name] for job in waiting})
        for job in self._open(jobs):
            if not job.folder.result():
                name = submitted[job.folder.path.name]
                reason = f"Slurm job {name} ended without a result; see its logs in {self.folder}"
                mark_failed(job, self.tasks(job.config), reason)

    def _open(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if not has_ended(job, self.tasks(job.config))]

    def _submit(self, jobs: list[Job]) -> dict[str, str]:
        """The id of each job, by the name of its folder."""
        slurm = self.slurm
        packs = split_into_array_elements(jobs, self.tasks, self.launch)
        executor = self.submitit.SlurmExecutor(self.folder, max_num_timeout=MAX_REQUEUES)
        executor.update_parameters(
            job_name="seqjax",
            partition=slurm.partition,
            time=slurm.minutes,
            cpus_per_task=slurm.cpus,
            gpus_per_node=slurm.gpus or None,
            mem=slurm.memory,
            array_parallelism=slurm.parallel,
            signal_delay_s=min(90, 15 * slurm.minutes),
            additional_parameters={"requeue": True}
            | {name: value or True for name, _, value in (o.partition("=") for o in slurm.options)},
        )
        try:
            array = executor.submit_array([_Work(pack, self.launch) for pack in packs])
        except self.submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {str(error).strip()}") from None
        log.info(
            f"Submitted Slurm job {array[0].job_id.partition('_')[0]}; logs are in {self.folder}. "
            "It goes on if you stop this command, and the same command waits for it again"
        )
        pairs = zip(packs, array, strict=True)
        return {job.folder.path.name: element.job_id for pack, element in pairs for job in pack}


def _queued() -> set[str]:
    """The user's jobs that wait or run. submitit's own check needs an accounting database."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise InputError(f"squeue failed: {answer.stderr.strip()}")
    return set(answer.stdout.split())


def _wait(ids: set[str]) -> None:
    pause, shown = 1.0, 0
    while left := len(ids & _queued()):
        if left != shown:
            log.info("Waiting for %d of %d Slurm jobs", shown := left, len(ids))
        time.sleep(pause := min(1.1 * pause, MAX_POLL_SECONDS))
