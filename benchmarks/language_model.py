"""A whole training step beside PyTorch: full softmax, carried state, clipping and SGD.

python -m benchmarks.language_model [--only N] [--dtype bfloat16]
"""

import argparse
import itertools
from functools import partial
from typing import Any

from benchmarks.engines import build_zipf_engine, choose_dispatches, run_steps
from benchmarks.timing import HEADER, Work, compare

# cell, layers, width, words, batch size, sequence length
SHAPES = (
    ("lstm", 2, 200, 10_000, 20, 35),
    ("gru", 2, 200, 10_000, 20, 35),
    ("lstm", 1, 128, 30_000, 32, 32),
    ("lstm", 2, 650, 10_000, 20, 35),
    ("lstm", 2, 256, 100, 64, 64),
)


def training_steps(
    num_words: int,
    settings: dict[str, Any],
    size: int,
    pack: int = 1,
    accelerator_size: int | None = None,
) -> Work:
    """Returns training steps, batching included, counted over all `pack` runs.

    A dispatch has `size` steps on a CPU. On an accelerator it has `accelerator_size`, by default
    the maximum.
    """
    size, step_count = choose_dispatches(size, accelerator_size)
    engine = build_zipf_engine(num_words, settings, pack)
    first_steps = itertools.count(0, step_count)

    def work() -> int:
        run_steps(engine, next(first_steps), step_count, size, pack)
        return step_count * pack

    return work


def ours(
    cell: str,
    layers: int,
    width: int,
    words: int,
    batch_size: int,
    seq_len: int,
    dtype: str = "float32",
    pack: int = 1,
) -> Work:
    settings = {
        "model.cell": cell,
        "model.num_layers": layers,
        "model.hidden_size": width,
        "train.batch_size": batch_size,
        "train.seq_len": seq_len,
        "train.dtype": dtype,
        "optim.name": "sgd",
        "optim.learning_rate": 1.0,
        "optim.clip_norm": 0.25,
    }
    return training_steps(words, settings, 5, pack)


def theirs(*shape: Any, dtype: str = "float32", graphed: bool = False) -> Work:
    from benchmarks.pytorch import language_model_step

    return language_model_step(*shape, dtype, graphed)


def title(shape: tuple[Any, ...]) -> str:
    return "{} {}×{}, {:,} words, {}×{}".format(shape[0].upper(), *shape[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=int, help="run only the first N shapes")
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), default="float32")
    args = parser.parse_args()
    print(HEADER)
    for shape in SHAPES[: args.only]:
        compare(title(shape), *(partial(side, *shape, dtype=args.dtype) for side in (ours, theirs)))


if __name__ == "__main__":
    main()
