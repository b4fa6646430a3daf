"""`seqjax predict`."""

import argparse
import io
import itertools
import json
import sys
from typing import Any

import seqjax
from seqjax.errors import InputError

_LINES = 20_000
"""Input is answered this many lines at a time, or a line at a time from a terminal."""
_OPTIONS = ("beam_size", "length_penalty", "n_best", "probabilities")


def add_command(commands: Any) -> None:
    command = commands.add_parser(
        "predict", help="translate, classify, tag or fill each input line"
    )
    command.add_argument("run", metavar="RUN", help="a run folder")
    command.add_argument("--beam-size", type=int, help="1 is greedy (default: eval.beam_size)")
    command.add_argument("--length-penalty", type=float, help="(default: eval.length_penalty)")
    command.add_argument("--n-best", type=int, help="print this many translations a line, as JSON")
    command.add_argument(
        "--probabilities", action="store_true", default=None, help="print each label's, as JSON"
    )
    command.set_defaults(action=_predict)


def _predict(args: argparse.Namespace) -> None:
    from seqjax.data.sources import reading

    model = seqjax.load(args.run, trust_code=args.trust_code)
    if not hasattr(model, "predict"):
        raise InputError(f"{args.run} predicts nothing; try `seqjax eval` or `generate`")
    options = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    model.predict([], **options)  # A mistake is refused before any input is waited for.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)
    while True:
        with reading("the input"):
            lines = list(itertools.islice(sys.stdin, 1 if sys.stdin.isatty() else _LINES))
        if not lines:
            return
        for output in model.predict(lines, **options):
            print(output if isinstance(output, str) else json.dumps(output, ensure_ascii=False))
        sys.stdout.flush()
