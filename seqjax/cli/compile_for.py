"""The output of `--compile-for`."""

from seqjax.compilation.plan import CompiledFunction, compile_plan
from seqjax.compilation.targets import Target, get_target
from seqjax.plan import Plan

_JAX_MEMORY_FRACTION = 0.75
"""The fraction of a GPU's memory that JAX uses unless XLA_PYTHON_CLIENT_MEM_FRACTION is set."""


def print_compilation(plan: Plan, workdir: str | None, target_name: str) -> None:
    """Compiles the plan, and prints the statistics of each distinct function."""
    for index, function in enumerate(compile_plan(plan, workdir, target_name)):
        separator = "\n" if index else ""
        print(separator + format_function(function, get_target(target_name)), flush=True)


def format_function(function: CompiledFunction, target: Target) -> str:
    """Returns a title line and one line for each statistic."""
    step, setup, counts = function.step, function.setup, function.step.counts
    title = function.point_names[0]
    if len(function.point_names) > 1:
        title += f" (and {len(function.point_names) - 1} more with the same compiled function)"
    title += f", on {setup.devices} × {target.name}"
    if setup.width > 1:
        title += f", in packs of {setup.width}"
    rows = {
        "Memory per device": f"{_format_bytes(step.total_bytes)}, "
        + _describe_fit(step.total_bytes, target),
        "  arguments": _format_bytes(step.argument_bytes),
        "  temporary": _format_bytes(step.temporary_bytes),
        "  best parameters": _format_bytes(step.best_params_bytes),
        "Kernels per step": counts.kernel_count,
        "Dynamic loops": counts.dynamic_loop_count,
        "Conditionals": counts.conditional_count,
        "HLO": function.hlo_file,
    }
    return "\n".join([title, *(f"  {name + ':':<20}{value}" for name, value in rows.items())])


def _describe_fit(required_bytes: int, target: Target) -> str:
    capacity = f"{target.memory_bytes / 1e9:.0f} GB"
    if required_bytes > target.memory_bytes:
        return f"does not fit in {capacity}"
    if required_bytes > _JAX_MEMORY_FRACTION * target.memory_bytes:
        return f"fits in {capacity} with XLA_PYTHON_CLIENT_MEM_FRACTION=0.95"
    return f"fits in {capacity}"


def _format_bytes(count: int) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
