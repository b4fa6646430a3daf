"""A sweep's folder: which points it holds, and the order in which they are run."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

from seqjax.config import flatten
from seqjax.errors import InputError
from seqjax.folder import RunFolder, SweepFolder
from seqjax.plan import Plan
from seqjax.runner import Job, check_folder, check_same, has_ended
from seqjax.sweeps import regimes
from seqjax.sweeps.grid import Point
from seqjax.sweeps.search import Search
from seqjax.tasks.registry import Tasks
from seqjax.training.damage import set_damaged_aside
from seqjax.training.progress import Prune


class Sweep:
    """A plan in its folder. Creating it refuses what is unsound, and writes nothing.

    Attributes:
      run_jobs: runs those of some jobs that have not ended.
    """

    def __init__(
        self,
        plan: Plan,
        points: list[Point],
        tasks: Tasks,
        folder: SweepFolder,
        run_jobs: Callable[..., None],
    ) -> None:
        self.plan, self.points, self.folder, self.run_jobs = plan, points, folder, run_jobs
        self.tasks = tasks
        folder.check_vacant()
        fixed = _fixed_settings(plan, points, tasks)
        self.manifest = folder.manifest() if folder.exists() else {"fixed": {}, "derived": {}}
        check_same(folder.path, flatten(self.manifest["fixed"]), fixed)
        self.manifest |= {"name": plan.name, "fixed": fixed}

        # A derived budget is kept, so that a resumed or widened comparison agrees with its start.
        given = regimes.given_budgets(plan, points[0])
        self.derived = self.manifest["derived"].setdefault(json.dumps(given), {})
        self.budgets = {name: budget or self.derived.get(name) for name, budget in given.items()}
        self.search = None
        if plan.options.search.method == "optuna":
            self.search = Search(plan, self.manifest.setdefault("trials", []))
        held = (RunFolder(path.parent) for path in folder.path.glob(f"*/{RunFolder.MANIFEST}"))
        self._held = {run.config(): run.path.name for run in held}
        for job in self.jobs(regimes.in_regimes(points, self.budgets)):
            check_folder(job.config, tasks(job.config), job.folder)

    def jobs(self, points: list[Point]) -> list[Job]:
        return [self._job(point, number, len(points)) for number, point in enumerate(points, 1)]

    def run(self) -> None:
        """Runs each point that has not ended. The caller holds the folder's lock."""
        if self.search:
            self._run_search(self.search)
            return
        results = self._run(regimes.in_regimes(self.points, self.budgets))
        finished = [result for result in results if result["status"] == "finished"]
        for regime, budget in self.budgets.items():
            if finished and not budget:
                self.derived[regime] = regimes.derived_budget(regime, finished)
                self._run(regimes.in_regimes(self.points, self.budgets | self.derived))

    def _run(self, points: list[Point]) -> list[dict[str, Any]]:
        self._list(points)
        jobs = self.jobs(points)
        # Runs are packed by their newest checkpoint, so it must be the one that they resume from.
        for job in jobs:
            if job.folder.latest_step() and not has_ended(job, self.tasks(job.config)):
                with contextlib.suppress(InputError), job.folder.locked():
                    set_damaged_aside(job.folder.checkpoints)
        self.run_jobs(jobs)
        return [job.folder.result() or {} for job in jobs]

    def _run_search(self, search: Search) -> None:
        tried: list[Point] = []
        seeds = len({point.config.seed for point in self.points if "seed" in point.values}) or 1

        def run_point(point: Point, prune: Prune | None) -> RunFolder:
            tried.append(point)
            self._list(tried)
            job = self._job(point, len(tried), seeds * self.plan.options.search.trials)
            self.run_jobs([job], prune)
            return job.folder

        search.run(run_point)

    def _list(self, points: list[Point]) -> None:
        listed = {self._name(point): point.values for point in points}
        self.folder.write_manifest(self.manifest | {"points": listed})

    def _name(self, point: Point) -> str:
        """A point that ran before an axis was added keeps its folder."""
        return self._held.get(point.config, point.name)

    def _job(self, point: Point, number: int, total: int) -> Job:
        name = self._name(point)
        return Job(point.config, self.folder.point(name), f"{number}/{total} {name}")


def _fixed_settings(plan: Plan, points: list[Point], tasks: Tasks) -> dict[str, Any]:
    """What all points share, but for the settings that depend on which head they have."""
    first, *others = (
        flatten(point.config) | {"the data's hash": tasks(point.config).data_hash}
        for point in points
    )
    if any(key.startswith("data.") for key in plan.swept):
        del first["the data's hash"]
    if "model.dropout" in plan.swept and plan.settings["model.attention_dropout"] is None:
        del first["model.attention_dropout"]  # It follows the axis.
    return {
        key: value
        for key, value in first.items()
        if key not in plan.swept
        and not key.startswith(("head.", "optim.learning_rate"))
        and all(other[key] == value for other in others)
    }
