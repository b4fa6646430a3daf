"""Running jobs in this process."""

import dataclasses
import logging
from typing import TYPE_CHECKING

from seqjax import schema
from seqjax.runner import Job, Watch, has_ended, mark_failed, run_together
from seqjax.tasks.registry import Tasks
from seqjax.training.progress import Prune

if TYPE_CHECKING:
    from seqjax.training.engine import Setup

log = logging.getLogger(__name__)


@dataclasses.dataclass
class LocalRunner:
    """Runs jobs on this process's devices.

    Attributes:
      isolated: whether an error is recorded in its run's folder, so that the others go on.
    """

    tasks: Tasks
    launch: schema.Launch
    watch: Watch
    isolated: bool = True

    def __call__(self, jobs: list[Job], prune: Prune | None = None) -> None:
        pending = [job for job in jobs if not has_ended(job, self.tasks(job.config))]
        if len(pending) < len(jobs):
            count = f"{len(jobs) - len(pending)} of {len(jobs)} points"
            log.info("Ended already: %s", count if jobs[1:] else jobs[0].label)
        for job in (job for job in pending if not self.tasks(job.config).trains):
            self._run([job], None, prune)
        if trained := [job for job in pending if self.tasks(job.config).trains]:
            from seqjax import devices
            from seqjax.sweeps.packing import packs

            for pack, setup in packs(trained, self.tasks, self.launch, devices.count(self.launch)):
                self._run(pack, setup, prune)

    def _run(self, pack: list[Job], setup: "Setup | None", prune: Prune | None) -> None:
        task = self.tasks(pack[0].config)
        try:
            run_together(pack, task, setup, self.watch, prune)
            return
        except Exception as error:
            if not self.isolated:
                raise
            log.debug("The traceback:", exc_info=True)
            reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        if setup and setup.width > 1:
            log.warning("The pack failed (%s); its runs go one by one", reason)
            for job in pack:
                self._run([job], setup._replace(width=1), prune)
        else:
            mark_failed(pack[0], task, reason)
