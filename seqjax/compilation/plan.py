"""`--compile-for`: compiles each distinct training function of a plan, and writes its HLO."""

import dataclasses
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from seqjax import files
from seqjax.compilation.targets import find_cuda_plugin, get_target
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.groups import group
from seqjax.launcher import check_points, is_count_based, prepare_launch
from seqjax.plan import Plan
from seqjax.schema import Options

if TYPE_CHECKING:
    from seqjax.compilation.step import CompiledStep
    from seqjax.runner import Job
    from seqjax.tasks.registry import Tasks
    from seqjax.training.engine import Setup

log = logging.getLogger(__name__)


class CompiledFunction(NamedTuple):
    """A compiled training function, with the names of the points that share it."""

    point_names: list[str]
    setup: "Setup"
    step: "CompiledStep"
    hlo_file: Path


def compile_plan(
    plan: Plan, workdir: str | os.PathLike[str] | None, target_name: str
) -> Iterator[CompiledFunction]:
    """Yields each distinct function as it is compiled, and writes step.hlo, step-2.hlo and so on.

    This is for a process of its own: it restricts JAX to the CPU, so that it occupies no GPU.

    Raises:
      InputError: if the plan or the target cannot be used, or the cuda extra is missing.
    """
    target, options = get_target(target_name), plan.options
    path, selector = prepare_launch(plan, workdir)
    if is_count_based(selector.provisional_points):
        name = selector.provisional_points[0].config.model.name
        raise InputError(f"model.name={name} is count-based: it has no training step to compile")
    if options.launch.coordinator:
        raise InputError(
            "--compile-for cannot count the devices of other hosts: replace launch.coordinator "
            "with launch.devices, set to the total number of devices"
        )
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, not a directory")
    find_cuda_plugin()
    # XLA logs errors for a model that does not fit. Level 1 may come from `import jax`, so only
    # level 0 is taken as a request for its log.
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0":
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

    import jax

    from seqjax import devices
    from seqjax.compilation.step import compile_step
    from seqjax.runner import Job
    from seqjax.tasks.registry import Tasks

    jax.config.update("jax_platforms", "cpu")
    log.info("Compiling %s for %s, in %s", plan.name, target.name, path)
    tasks, device_count = Tasks(), devices.count_requested_devices(options)
    points = selector.select(True, lambda points: check_points(points, tasks, device_count)).points
    jobs = [
        Job(point.config, RunFolder(path / point.name), point.name if plan.is_sweep else plan.name)
        for point in points
        if tasks(point.config).trains
    ]

    def get_function_key(pack: tuple[list[Job], "Setup"]) -> object:
        config, setup = pack[0][0].config, pack[1]
        return tasks(config), setup, setup.create_placement(config)

    functions = group(_pack_jobs(jobs, tasks, options, device_count), get_function_key)
    for number, packs in enumerate(functions.values(), 1):
        first_pack, setup = packs[0]
        configs = [job.config for job in first_pack]
        step = compile_step(
            tasks(configs[0]), configs, target_name, kernels=options.launch.kernels, setup=setup
        )
        if number == 1:
            _prepare_output_directory(path)
        hlo_file = path / ("step.hlo" if number == 1 else f"step-{number}.hlo")
        files.write_text(hlo_file, step.hlo)
        names = [job.label for pack, _ in packs for job in pack]
        yield CompiledFunction(names, setup, step, hlo_file)


def _pack_jobs(
    jobs: "list[Job]", tasks: "Tasks", options: Options, device_count: int
) -> "Iterator[tuple[list[Job], Setup]]":
    """Groups the jobs as a launch does, except that `launch.pack=0` does not pack."""
    from seqjax.sweeps.packing import packs, split_into_array_elements

    launch = dataclasses.replace(options.launch, pack=options.launch.pack or 1)
    submissions = [jobs]
    if options.search.method == "optuna":
        submissions = [[job] for job in jobs]
    elif launch.on == "slurm":
        submissions = split_into_array_elements(jobs, tasks, launch)
    for submission in submissions:
        yield from packs(submission, tasks, launch, device_count)


def _prepare_output_directory(path: Path) -> None:
    """Creates the directory, and removes the additional HLO files of an earlier compilation."""
    path.mkdir(parents=True, exist_ok=True)
    for file in path.glob("step-*.hlo"):
        if re.fullmatch(r"step-\d+", file.stem):
            file.unlink()
