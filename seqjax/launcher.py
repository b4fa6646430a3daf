"""From a plan to finished folders and their report."""

import contextlib
import dataclasses
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from seqjax import machine
from seqjax.allocator import keep_freed_memory, no_collection
from seqjax.errors import Diverged, InputError, SeqjaxError
from seqjax.folder import RunFolder, SweepFolder
from seqjax.plan import Plan
from seqjax.results import Run, open_folder, read_run, read_sweep, result_rows, write_results
from seqjax.schema import (
    BUDGET_KEYS,
    COUNTED_MODELS,
    NEURAL_MODELS,
    REQUIRED_SOURCE,
    SOURCE_KEYS,
    Options,
)
from seqjax.sizing import SizedPlan, SizeSelector
from seqjax.sweeps import regimes
from seqjax.sweeps.grid import Point

if TYPE_CHECKING:
    from seqjax.runner import Watch
    from seqjax.tasks.registry import Tasks

log = logging.getLogger(__name__)


class Launched(NamedTuple):
    """A folder and the runs in it."""

    folder: RunFolder | SweepFolder
    runs: list[Run]

    @property
    def results(self) -> Any:
        """A run's result, or a sweep's rows of results."""
        return self.runs[0].result if isinstance(self.folder, RunFolder) else result_rows(self.runs)


def launch(
    plan: Plan,
    workdir: str | os.PathLike[str] | None,
    watch: "Watch" = lambda label: contextlib.nullcontext(),
) -> Launched | None:
    """Runs what is left of a plan, and draws its report. Hosts after the first return None."""
    path, selector = prepare_launch(plan, workdir)
    options = plan.options
    keep_freed_memory()

    # These take a while to import, which a mistake in the config should not wait for.
    from seqjax.sweeps.local import LocalRunner
    from seqjax.tasks.registry import Tasks

    tasks, run_points = Tasks(), _sweep if plan.is_sweep else _single
    # A comparison reports each run's own time, which a pack would blur.
    how = dataclasses.replace(options.launch, pack=1) if options.compare.regimes else options.launch
    run_jobs: Callable[..., None] = LocalRunner(tasks, how, watch, isolated=plan.is_sweep)
    if (
        is_count_based(selector.provisional_points) and how.on == "local" and not how.coordinator
    ):  # This needs no JAX.
        log.info("Running %s on %s, in %s", plan.name, machine.processor(), path)
        return run_points(selector.select(False, lambda points: None), tasks, path, run_jobs)

    with no_collection():
        import jax

        from seqjax import devices
        from seqjax.kernels import select_implementation
        from seqjax.sweeps.slurm import SlurmRunner
        from seqjax.training import engine, hosts

    devices.cache_programs()
    with hosts.joined(how), select_implementation(how.kernels):
        if how.on == "slurm":
            run_jobs = SlurmRunner(tasks, options, path / "slurm")
        where = "Slurm" if how.on == "slurm" else devices.describe(how)
        log.info("Running %s on %s, in %s", plan.name, where, path)
        if jax.process_index():
            engine.follow(tasks)
            return None
        sized = _select_sizes(selector, options, tasks)
        return run_points(sized, tasks, path, run_jobs)


def dry_run(plan: Plan, workdir: str | os.PathLike[str] | None) -> dict[str, str]:
    """The folder of each point, with the status of its run. Refuses what a launch would."""
    path, selector = prepare_launch(plan, workdir)
    from seqjax.runner import Job, has_ended
    from seqjax.sweeps.dispatch import Sweep
    from seqjax.tasks.registry import Tasks

    tasks = Tasks()
    # Without joining the other hosts, their device count is unknown.
    device_count = 1 if plan.options.launch.coordinator else None
    plan, points, _ = _select_sizes(selector, plan.options, tasks, device_count)
    jobs = [Job(points[0].config, RunFolder(path), plan.name)]
    if plan.is_sweep:
        sweep = Sweep(plan, points, tasks, SweepFolder(path), print)
        jobs = sweep.jobs(regimes.in_regimes(points, sweep.budgets))
        if derived := [name for name, budget in sweep.budgets.items() if not budget]:
            log.info("Each point runs again at equal %s, whose budget follows from these", *derived)
        if sweep.search:
            trials = plan.options.search.trials
            log.info("Optuna chooses its %d trials as it goes; these have started:", trials)
            runs = read_sweep(sweep.folder) if sweep.folder.exists() else []
            return {str(run.folder.path): run.status for run in runs}

    def status(job: Job) -> str:
        ended = has_ended(job, tasks(job.config))
        found = read_run(job.folder).status if job.folder.exists() else "new"
        return found if ended or found in ("new", "failed") else "continues"

    return {str(job.folder.path): status(job) for job in jobs}


def prepare_launch(plan: Plan, workdir: str | os.PathLike[str] | None) -> tuple[Path, SizeSelector]:
    """Validates the plan without importing JAX. Returns its workdir and its size selector."""
    path = workdir_of(plan, workdir)
    selector = SizeSelector(plan, open_folder(path))
    _check_required_sources(plan, selector.provisional_points)
    _check_apart(selector.provisional_points, path)
    return path, selector


def is_count_based(points: list[Point]) -> bool:
    """Returns whether no point has a training step."""
    return all(point.config.model.name in COUNTED_MODELS for point in points)


def _select_sizes(
    selector: SizeSelector, options: Options, tasks: "Tasks", device_count: int | None = None
) -> SizedPlan:
    """Selects the sizes for the training devices, and validates them against the data."""
    from seqjax import devices

    trains = not is_count_based(selector.provisional_points)
    on_accelerator = trains and devices.trains_on_accelerator(options)
    device_count = device_count or devices.count_training_devices(options)
    return selector.select(on_accelerator, lambda points: check_points(points, tasks, device_count))


def check_points(points: list[Point], tasks: "Tasks", device_count: int) -> None:
    """Raises `InputError` if a point's sizes do not suit its data or `device_count`."""
    from seqjax import devices

    devices.check_batches([point.config for point in points], device_count)
    for point in points:
        tasks(point.config)


def _check_required_sources(plan: Plan, points: list[Point]) -> None:
    for key in SOURCE_KEYS:
        if any(getattr(point.config.data, key) == REQUIRED_SOURCE for point in points):
            raise InputError(
                f"{plan.name} has no default corpus: name one with --config.data.{key}=FILE"
            )


def _check_apart(points: list[Point], path: Path) -> None:
    for source in {getattr(point.config.data, key) for point in points for key in SOURCE_KEYS}:
        if source and path.resolve().is_relative_to(Path(source).expanduser().resolve()):
            raise InputError(f"{path} would be read as part of {source}; choose another --workdir")


def _single(
    sized: SizedPlan, tasks: "Tasks", path: Path, run_jobs: Callable[..., None]
) -> Launched:
    from seqjax.runner import Job, check_folder

    folder, config = RunFolder(path), sized.points[0].config
    check_folder(config, tasks(config), folder)
    folder.write_size_record(sized.record)
    run_jobs([Job(config, folder, sized.plan.name)])
    with folder.locked():
        _report(folder)
    run = read_run(folder)
    if not run.finished:
        raise (Diverged if run.status == "diverged" else SeqjaxError)(run.result["reason"])
    return Launched(folder, [run])


def _sweep(sized: SizedPlan, tasks: "Tasks", path: Path, run_jobs: Callable[..., None]) -> Launched:
    from seqjax.sweeps.dispatch import Sweep

    plan, points, size_record = sized
    folder = SweepFolder(path)
    sweep = Sweep(plan, points, tasks, folder, run_jobs)
    folder.write_size_record(size_record)
    with folder.locked():
        sweep.run()
        runs = read_sweep(folder)
        write_results(folder, runs)
        if others := len(list(path.glob(f"*/{RunFolder.MANIFEST}"))) - len(runs):
            log.info("The folder has %d other runs; `seqjax report %s/*=*` has all", others, path)
        log.info("Drawing the report")
        if plan.options.compare.regimes and points[0].config.model.name in NEURAL_MODELS:
            from seqjax.sweeps.gradient_study import write_gradient_study

            write_gradient_study(folder, runs, tasks)
        _report(folder)
    return Launched(folder, runs)


def _report(folder: RunFolder | SweepFolder) -> None:
    from seqjax.reports.page import write_report  # The first step need not wait for Matplotlib.

    write_report(folder)


def workdir_of(plan: Plan, workdir: str | os.PathLike[str] | None) -> Path:
    """The folder that the user named, or else runs/NAME and a hash of what they changed.

    A longer budget, a longer axis and other machines keep the name.
    """
    if workdir:
        return Path(workdir).expanduser()
    chosen = [
        (key, "swept" if key in plan.swept else str(plan.settings.get(key, plan.options.compare)))
        for key in sorted(plan.chosen)
        if key not in _UNNAMED and not key.startswith(("search.", "launch.", "slurm."))
    ]
    suffix = f"-{hashlib.sha256(repr(chosen).encode()).hexdigest()[:6]}" if chosen else ""
    return Path("runs", plan.name + suffix)


_UNNAMED = (*BUDGET_KEYS, "train.micro_batches", "train.shard_tables", "train.checkpoint_seconds")
