"""Training beside PyTorch, and beam search beside Hugging Face's `generate` and CTranslate2.

python -m benchmarks.translation [--only WORD]

The models are the experiments' defaults. In the search they are untrained, and every program is
made to give each batch as many steps as its longest source has tokens, and ten more.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np

from benchmarks import examples
from benchmarks.timing import HEADER, Work, compare, race, tuned

WORDS, PAIRS, BEAM = 6000, 10_000, 5


def pairs(mean: int) -> list[list[np.ndarray]]:
    return [examples.sentences(PAIRS, WORDS, mean, side) for side in (0, 1)]


def _lines(mean: int) -> list[str]:
    return ["\t".join(map(examples.text, pair)) for pair in zip(*pairs(mean), strict=True)]


def ours(
    name: str, mean: int, batch_size: int, dtype: str = "float32", attention_dropout: bool = True
) -> Work:
    settings = examples.build_precision_settings(dtype, attention_dropout)
    settings["train.batch_size"] = batch_size
    return examples.training(name, _lines(mean), settings, 3, accelerator_size=16)


def theirs(
    name: str,
    mean: int,
    batch_size: int,
    dtype: str = "float32",
    attention_dropout: bool = True,
    graphed: bool = False,
) -> Work:
    from benchmarks.pytorch_translation import training

    return training(name, *pairs(mean), WORDS, batch_size, dtype, attention_dropout, graphed)


def our_search(count: int, mean: int) -> Work:
    task, engine = examples.prepared(
        "translate_transformer", _lines(mean), {"model.init_scale": 0.02}
    )
    params, lines = engine.params(0), list(map(examples.text, pairs(mean)[0][:count]))
    params["head"]["bias"]["rows"] = params["head"]["bias"]["rows"].at[0].set(-1e3)  # No early end.
    task.use.ratio = 1.0
    return lambda: len(task.use.translate(params, lines, BEAM))


def their_search(peer: str, count: int, mean: int) -> Work:
    from benchmarks import pytorch_translation

    return getattr(pytorch_translation, peer)(pairs(mean)[0][:count], WORDS, BEAM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time only the rows whose title holds this")
    only = parser.parse_args().only
    print(HEADER)
    shape: Any
    for shape in [
        (name, *size)
        for size in ((14, 96), (40, 32))
        for name in ("translate_transformer", "translate_rnn")
    ]:
        if only in (title := "1,000 tokens of `{}`, sentences of {}, batches of {}".format(*shape)):
            compare(title, partial(ours, *shape), partial(theirs, *shape))
    print(
        "\n| | seqjax, ms | `generate`, ms | Ratio | CTranslate2, ms | Ratio "
        "|\n|---|--:|--:|--:|--:|--:|"
    )
    for shape in (128, 14), (1, 14):
        if only in (title := f"A sentence of the search, {shape[0]} at once"):
            peers = (partial(their_search, peer, *shape) for peer in ("generate", "ctranslate2"))
            a, b, c = race([partial(tuned, partial(our_search, *shape)), *peers], rounds=5)
            print(
                f"| {title} | {a:.1f} | {b:.1f} | {b / a:.1f} | {c:.1f} | {c / a:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
