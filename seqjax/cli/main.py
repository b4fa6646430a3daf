"""The `seqjax` command."""

import argparse
import gc
import io
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Any

import seqjax
from seqjax import plan
from seqjax.cli import display, predict, text, vectors
from seqjax.cli.overrides import split_overrides
from seqjax.compilation.targets import TARGETS
from seqjax.config import DEFAULTS
from seqjax.errors import Interrupted, SeqjaxError
from seqjax.results import FAULTS, Run, open_folder, read_folder, read_together

log = logging.getLogger(__name__)

_USAGE = """%(prog)s --config=EXPERIMENT [--config.a.b=v ...] [--sweep.a.b=x,y ...] [--workdir=DIR]
       %(prog)s {list,eval,generate,predict,export,vectors,report} ..."""
_EXAMPLES = """examples:
  seqjax --config=compare_softmax
  seqjax --config=lm_rnn --config.data.train=my.txt --config.head.name=nce
  seqjax --config=lm_rnn --sweep.model.cell=gru,lstm --sweep.seed=0,1,2
  seqjax --config=lm_rnn --sweep.optim.learning_rate='loguniform(1e-3,3e-2)' --dry-run"""


def main(arguments: list[str] | None = None) -> None:
    """Runs a command. A user's mistake ends in one message and a non-zero status."""
    display.show_log()
    gc.set_threshold(100_000)  # Imports and tracing make many objects, and little garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        overrides, rest = split_overrides(sys.argv[1:] if arguments is None else arguments)
        parser = _parser()
        args, unknown = parser.parse_known_args(rest)
        if unknown:
            parser.error(f"unrecognized arguments: {' '.join(unknown)}{_hint(args, unknown[0])}")
        launch_flags = (args.config, args.workdir, args.dry_run, args.compile_for, overrides)
        if args.command and any(launch_flags):
            parser.error(
                f"{args.command} takes no --config, --sweep, --workdir, --dry-run or --compile-for"
            )
        if not args.command and not args.config:
            parser.error("name an experiment with --config; `seqjax list` shows them")
        if args.command:
            args.action(args)
        else:
            _launch(args, overrides)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (SeqjaxError, OSError) as error:
        log.error("seqjax: %s", error)
        sys.exit(1)
    except KeyboardInterrupt as stop:
        log.error("seqjax: %s", str(stop) or "interrupted")
        sys.exit(128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT))


def _hint(args: argparse.Namespace, argument: str) -> str:
    if args.command == "predict":
        return "; it reads standard input, as in `seqjax predict RUN < FILE`"
    is_key = not args.command and argument.removeprefix("--").partition("=")[0] in DEFAULTS
    return f"; did you mean --config.{argument.removeprefix('--')}?" * is_key


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "seqjax",
        usage=_USAGE,
        description="Trains sequence models. The same command again resumes.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--config", metavar="EXPERIMENT", help="a name, or a config file")
    parser.add_argument("--workdir", metavar="DIR", help="its folder (default: under ./runs)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="list the points, and run nothing")
    mode.add_argument(
        "--compile-for",
        metavar="DEVICE",
        help=f"compile the training step for {' or '.join(TARGETS)}, print its memory and kernel "
        "count, and train nothing",
    )
    commands = parser.add_subparsers(dest="command", title="commands", prog="seqjax")
    commands.add_parser("list", help="list the experiments").set_defaults(action=_list)
    text.add_commands(commands)
    predict.add_command(commands)
    command = commands.add_parser("export", help="write a run's model for other programs")
    command.add_argument("run", help="a run folder, or a vector file to convert")
    command.add_argument(
        "--out",
        required=True,
        help="a .vec or .bin file for word vectors, .arpa for n-grams, a folder for BERT",
    )
    command.add_argument(
        "--format", help="word vectors: text, binary or glove (default: by suffix)"
    )
    command.set_defaults(action=_export)
    command = commands.add_parser("vectors", help="query or score word vectors")
    vectors.add_arguments(command)
    command.set_defaults(action=vectors.run)
    command = commands.add_parser("report", help="draw a folder's report, or compare folders")
    command.add_argument("folders", nargs="+", type=Path, help="run or sweep folders")
    command.add_argument("--out", type=Path, help="the page (for several: comparison.html)")
    command.set_defaults(action=_report)
    for name in ("eval", "generate", "predict", "export", "vectors"):
        commands.choices[name].add_argument(
            "--trust-code", action="store_true", help="let a run's own model or head run"
        )
    return parser


def _launch(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    from seqjax.launcher import dry_run, launch

    wanted = plan.make_plan(plan.experiment(args.config), overrides)
    if args.compile_for is not None:
        from seqjax.cli.compile_for import print_compilation

        print_compilation(wanted, args.workdir, args.compile_for)
    elif args.dry_run:
        for name, status in dry_run(wanted, args.workdir).items():
            print(f"{status:<12}{name}")
    elif launched := launch(wanted, args.workdir, display.watch):
        _summarise(launched.runs, launched.folder.report)
        if failed := [run for run in launched.runs if run.status in FAULTS]:
            lines = (f"{run.name} {run.status}: {run.result['reason']}" for run in failed)
            raise SeqjaxError("\n".join(lines))


def _summarise(runs: list[Run], report: Path) -> None:
    from seqjax.reports.ranking import comparable, entries
    from seqjax.reports.tables import ranked_tables

    for table in ranked_tables(runs):
        display.print_table(table)
    ranked = [entry for entry in entries(runs) if entry.finished]
    if ranked and comparable(ranked):
        best = ranked[0].first
        if unigram := best.result.get("test/unigram_perplexity"):
            print(f"Unigram model: test perplexity {unigram:.1f}")
        if len(runs) > 1 and ranked[0].is_scored:
            print(f"Best: {best.provenance['command']}")
    print(f"Report: {report}")


def _list(_: argparse.Namespace) -> None:
    for name, file in plan.shipped().items():
        print(f"{name:<26}{plan.summary(file)}")


def _export(args: argparse.Namespace) -> None:
    if Path(args.run).is_file():
        seqjax.load_vectors(args.run).save(args.out, args.format)
    else:
        seqjax.load(args.run, trust_code=args.trust_code).export(args.out, args.format)


def _report(args: argparse.Namespace) -> None:
    from seqjax.reports.page import write_comparison, write_report

    if len(args.folders) == 1 and not args.out:
        folder = open_folder(args.folders[0])
        write_report(folder)
        _summarise(read_folder(folder), folder.report)
    else:
        runs, page = read_together(args.folders), args.out or Path("comparison.html")
        write_comparison(runs, page)
        _summarise(runs, page)
