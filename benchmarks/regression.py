"""Times this checkout's CPU training, scoring and generation against another checkout's.

python -m benchmarks.regression OTHER_CHECKOUT [--only WORD ...] [--rounds N]

Each side runs in its own process, with its own `seqjax` and `benchmarks`. A benchmark module that
the other checkout does not have is taken from this one. The sides take turns, and a figure is the
median time of a unit of work: a step, unless the title names another. The ratio is this checkout's
time over the other's. The exit status is 1 if a side fails or a ratio exceeds 1.05.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import bert, heads, language_model, machine, transformer, translation
from benchmarks.processes import CHECKOUT
from benchmarks.scheduler import Contestant, Limits, Row, run_rows, select_rows
from benchmarks.scoring import build_scoring
from benchmarks.timing import Work, tuned
from benchmarks.vector_epochs import build_epochs

MAX_RATIO, TURN_SECONDS = 1.05, 0.25

Case = tuple[str, Callable[[], Work]]
"""A title and a builder. The builder's arguments must be valid in both checkouts."""


def list_training_cases() -> Iterator[Case]:
    """Yields the cases of training."""
    for shape in language_model.SHAPES:
        yield language_model.title(shape), partial(language_model.ours, *shape)
    shape = language_model.SHAPES[0]
    build = partial(language_model.ours, *shape, dtype="bfloat16")
    yield f"{language_model.title(shape)}, bfloat16", build
    for shape in transformer.SHAPE, transformer.CHARACTERS:
        yield transformer.title(shape), partial(transformer.ours, *shape, "float32")
    for name in heads.NAMES:
        yield f"Head `{name}`, 100,000 words", partial(heads.ours, name, 100_000)
    for title, experiment, token_count, overrides in (
        ("skip-gram", "skipgram", 300_000, {}),
        ("skip-gram with Huffman", "skipgram", 300_000, {"head.name": "huffman"}),
        ("CBOW", "cbow", 300_000, {}),
        ("fastText", "fasttext", 200_000, {}),
        ("GloVe", "glove", 100_000, {}),
    ):
        build = partial(build_epochs, experiment, 30_000, token_count, overrides)
        yield f"Vectors, {title}, per word", build
    for name in "translate_transformer", "translate_rnn":
        yield f"`{name}`, per 1,000 tokens", partial(translation.ours, name, 14, 96)
    for job in "pretraining", "fine-tuning":
        yield f"BERT {job}, per 1,000 tokens", partial(bert.ours, job, *bert.SMALL)


def list_inference_cases() -> Iterator[Case]:
    """Yields the cases of prediction, scoring and generation."""
    yield "BERT prediction, per 1,000 tokens", partial(bert.ours, "prediction", *bert.SMALL)
    layers, width, num_words, batch_size, seq_len = transformer.SHAPE
    for name, token_count, settings in (
        ("LSTM", 8192, {"model.num_layers": 2}),
        ("Transformer", 2048, transformer.settings(layers, width, batch_size, seq_len)),
    ):
        build = partial(build_scoring, num_words, token_count, settings)
        yield f"Scoring, {name}, per 1,000 tokens", build
    build = partial(transformer.our_generation, *transformer.SHAPE, True)
    yield "Generation, Transformer, per token", build
    yield "Generation, beam search, per sentence", partial(translation.our_search, 32, 14)


def create_row(case: Case, other_checkout: Path, cache_directory: str) -> Row:
    """Returns the row of this checkout and `other_checkout`, each with its own data cache."""
    title, build = case
    contestants = [
        Contestant(
            name,
            partial(tuned, build),
            environment={"JAX_PLATFORMS": "cpu", "SEQJAX_CACHE": f"{cache_directory}/{name}"},
            checkout=checkout,
        )
        for name, checkout in (("this", CHECKOUT), ("other", other_checkout))
    ]
    return Row(title, contestants)


def print_row(title: str, seconds: float | None, other_seconds: float | None) -> bool:
    """Prints a line of the table. Returns whether both sides ran within `MAX_RATIO`."""
    cells = [f"{1000 * value:.4g}" if value else "FAILED" for value in (seconds, other_seconds)]
    has_passed, verdict = False, ""
    if seconds and other_seconds:
        has_passed = seconds / other_seconds <= MAX_RATIO
        verdict = f"{seconds / other_seconds:.3f}{'' if has_passed else ' SLOWER'}"
    print(f"| {' | '.join([title, *cells, verdict])} |", flush=True)
    return has_passed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("other_checkout", type=Path, help="the root of the other source tree")
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", help="run the rows whose title contains any WORD"
    )
    parser.add_argument(
        "--rounds", type=int, default=5, help="the turns of each side (default: %(default)s)"
    )
    arguments = parser.parse_args()
    for package in "seqjax", "benchmarks":
        if not (arguments.other_checkout / package / "__init__.py").is_file():
            parser.error(f"{arguments.other_checkout} does not contain the package {package}")
    if arguments.rounds < 1:
        parser.error(f"--rounds must be at least 1, but is {arguments.rounds}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    other_checkout, limits = arguments.other_checkout.resolve(), Limits(machine.count_cores())
    with tempfile.TemporaryDirectory() as cache_directory:
        cases = [*list_training_cases(), *list_inference_cases()]
        rows = [create_row(case, other_checkout, cache_directory) for case in cases]
        rows = select_rows(rows, arguments.only)
        print("| | This checkout, ms | Other checkout, ms | Ratio |\n|---|--:|--:|--:|", flush=True)
        results = [
            print_row(row.title, this.value, other.value)
            for row, (this, other) in run_rows(rows, limits, arguments.rounds, TURN_SECONDS)
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
