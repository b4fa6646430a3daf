"""`seqjax eval` and `seqjax generate`."""

import argparse
import json
from typing import Any

import seqjax
from seqjax.errors import InputError
from seqjax.trained.opening import text_model

_RUN = "a run folder or an ARPA file"


def add_commands(commands: Any) -> None:
    command = commands.add_parser("eval", help="print a run's metrics on a text, as JSON")
    command.add_argument("runs", nargs="+", metavar="RUN", help=f"{_RUN}; several are mixed")
    command.add_argument("--data", required=True, help="a file, folder, glob or tfds: set")
    command.add_argument("--target", help="for a translator: the file that is aligned with --data")
    command.add_argument("--lines", action="store_true", help="score each line by itself")
    command.add_argument("--stride", type=int, help="how far a Transformer's window moves")
    command.add_argument("--fit", help="the text that a mixture is fitted on (default: data.valid)")
    command.set_defaults(action=_evaluate)

    command = commands.add_parser("generate", help="continue a prompt")
    command.add_argument("run", metavar="RUN", help=_RUN)
    command.add_argument("--prompt", default="", help="the start of the text")
    command.add_argument("--length", type=int, default=100, help="new tokens (default: 100)")
    command.add_argument("--temperature", type=float, default=1, help="0 is greedy (default: 1)")
    command.add_argument("--top-k", type=int, default=0, help="sample among this many tokens")
    command.add_argument("--top-p", type=float, default=1, help="sample within this probability")
    command.add_argument("--one-line", action="store_true", help="stop at the first line end")
    command.add_argument("--count", type=int, default=1, help="how many texts (default: 1)")
    command.add_argument("--seed", type=int, default=0)
    command.set_defaults(action=_generate)


def _evaluate(args: argparse.Namespace) -> None:
    from seqjax.data.sources import read_lines

    if args.runs[1:] and args.stride is not None:
        raise InputError("--stride takes a single run; in a mixture, each has its own eval.stride")
    if args.fit and not args.runs[1:]:
        raise InputError("--fit is for a mixture of two runs or more")
    models = [seqjax.load(run, args.stride, args.trust_code) for run in args.runs]
    model = seqjax.mix(models, args.fit) if models[1:] else models[0]
    if args.target and (args.lines or not hasattr(model, "translates")):
        raise InputError("--target is for a translator")
    if args.lines:
        for row in text_model(model).score_lines(read_lines(args.data)):
            print(json.dumps(row))
    else:
        print(json.dumps(model.evaluate(*filter(None, (args.data, args.target))), indent=1))


def _generate(args: argparse.Namespace) -> None:
    if not 1 <= args.count <= 4096:
        raise InputError("--count must be from 1 to 4096")
    names = ("length", "temperature", "top_k", "top_p", "seed", "one_line")
    options = {name: getattr(args, name) for name in names}
    texts = text_model(seqjax.load(args.run, trust_code=args.trust_code)).generate(
        [args.prompt] * args.count, **options
    )
    print(("\n" if args.one_line else "\n---\n").join(texts))
