"""Times seqjax beside PyTorch on a GPU, against the H100 targets, and checks its losses.

python -m benchmarks.accelerator [--only WORD ...] [--no-peers] [--jobs N] [--timeout SECONDS]

Each contestant has its own process. Processes compile in parallel, within the cores and the GPU's
memory. While a row is timed, all other processes are suspended and its contestants take turns. A
figure is the median of five turns, each of which ends with a synchronization. Compilers autotune
while other processes use the GPU; `--jobs 1` builds one row at a time to confirm a close result.

seqjax's whole steps include batch building and the transfer to the device; the peers' batches are
already there. float32 products use TF32 on both sides. "PyTorch graph" replays the whole step, with
its optimizer, as one CUDA graph. The `benchmarks.pytorch*` modules describe each peer.

The text is generated. On a CPU the same rows run at small sizes, without graphs or `torch.compile`.
The exit status is 1 if a contestant or a check fails; a missed target does not change it.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterator, Sequence

from benchmarks import machine
from benchmarks.accelerator_rows import Comparison, RowFactory
from benchmarks.loss_checks import Check, compute_difference, list_checks
from benchmarks.scheduler import Contestant, Limits, Outcome, Row, run_rows, select_rows

ROUND_COUNT, TURN_SECONDS = 5, 0.15
USABLE_MEMORY_FRACTION = 0.92
HEADER = "| | seqjax | Others (seqjax's speedup) | Targets | Build, s |\n|---|--:|---|---|--:|"


def format_figure(row: Comparison, seconds: float | None) -> str:
    """Returns the row's rate, or the time of a step, for `seconds` per unit of work."""
    if seconds is None:
        return "FAILED"
    if row.rate_unit:
        return f"{row.rate_scale / seconds:,.0f} {row.rate_unit}/s"
    return f"{1000 * seconds:.3f} ms"


def format_targets(row: Comparison, seconds: dict[str, float | None]) -> Iterator[str]:
    """Yields each target with its verdict. `seconds` has each contestant's time by name."""
    seqjax_seconds = seconds[row.contestants[0].name]
    if row.rate_target:
        verdict = "not measured"
        if seqjax_seconds:
            verdict = "met" if row.rate_scale / seqjax_seconds >= row.rate_target else "missed"
        yield f"{row.rate_target:,.0f} {row.rate_unit}/s: {verdict}"
    for minimum, rival_names in row.speedup_targets:
        rival_seconds, verdict = [seconds.get(name) for name in rival_names], "not measured"
        if seqjax_seconds and all(rival_seconds):
            speedup = min(rival_seconds) / seqjax_seconds
            verdict = f"{'met' if speedup >= minimum else 'missed'} ({speedup:.2f}x)"
        rival = rival_names[0] if len(rival_names) == 1 else "the faster peer"
        yield f"{minimum:g}x {rival}: {verdict}"


def format_comparison(row: Comparison, outcomes: Sequence[Outcome]) -> list[str]:
    """Returns the cells of a timed row, between its title and its build times."""
    seconds = {c.name: outcome.value for c, outcome in zip(row.contestants, outcomes, strict=True)}
    (_, seqjax_seconds), *rivals = seconds.items()
    figures = []
    for name, rival_seconds in rivals:
        figures.append(f"{name} {format_figure(row, rival_seconds)}")
        if seqjax_seconds and rival_seconds:
            figures[-1] += f" ({rival_seconds / seqjax_seconds:.2f}x)"
    targets = "; ".join(format_targets(row, seconds))
    return [format_figure(row, seqjax_seconds), "; ".join(figures), targets]


def print_row(row: Comparison | Check, outcomes: Sequence[Outcome]) -> bool:
    """Prints a line of the table. Returns whether all contestants ran and any check passed."""
    has_passed = not any(outcome.error for outcome in outcomes)
    if isinstance(row, Comparison):
        cells = format_comparison(row, outcomes)
    elif has_passed:
        difference = compute_difference(*(outcome.value for outcome in outcomes))
        has_passed = difference <= row.tolerance
        verdict = "ok" if has_passed else "FAILED"
        cells = [f"{difference:.1e}", "", f"within {row.tolerance:.0e} of the CPU: {verdict}"]
    else:
        cells = ["FAILED", "", ""]
    build_seconds = ", ".join(f"{outcome.build_seconds:.0f}" for outcome in outcomes)
    print(f"| {' | '.join([row.title, *cells, build_seconds])} |", flush=True)
    return has_passed


def probe_device() -> machine.Device:
    """Returns the device as a worker sees it, so that this process holds no GPU memory."""
    row = Row("Device", [Contestant("JAX", machine.inspect_device)], is_timed=False)
    ((_, (outcome,)),) = run_rows([row], Limits(core_count=1), 0, 0)
    if outcome.error:
        sys.exit(1)
    return outcome.value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", help="run the rows whose title contains any WORD"
    )
    parser.add_argument("--no-peers", action="store_true", help="omit the PyTorch contestants")
    parser.add_argument(
        "--jobs", type=int, default=machine.count_cores(), help="the cores for parallel builds"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=430,
        help="the seconds after which unfinished builds fail (default: %(default)s)",
    )
    return parser.parse_args()


def main() -> None:
    arguments, start = parse_arguments(), time.monotonic()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The contestants share the GPU.
    device = probe_device()
    factory = RowFactory(device.is_accelerator, with_peers=not arguments.no_peers)
    rows = select_rows([*factory.list_rows(), *list_checks()], arguments.only)
    print(f"{device.name}, {device.gigabytes:.0f} GB; {machine.format_versions()}")
    if not device.is_accelerator:
        print("JAX has no accelerator: the sizes are small, and the verdicts do not apply.")
    print(f"\n{HEADER}", flush=True)
    limits = Limits(arguments.jobs, USABLE_MEMORY_FRACTION * device.gigabytes, arguments.timeout)
    results = [print_row(*result) for result in run_rows(rows, limits, ROUND_COUNT, TURN_SECONDS)]
    print(f"\n{results.count(False)} of {len(rows)} rows failed; {time.monotonic() - start:.0f} s")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
