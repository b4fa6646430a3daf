"""A Transformer's training step beside PyTorch, and its generation beside Hugging Face's.

python -m benchmarks.transformer [--only WORD]
"""

import argparse
from functools import partial
from typing import Any

from benchmarks.language_model import training_steps
from benchmarks.timing import HEADER, Work, compare, zipf_counts, zipf_ids

# layers, width, words, batch size, sequence length
SHAPE, CHARACTERS = (4, 256, 10_000, 16, 128), (4, 256, 100, 16, 128)


def settings(layers: int, width: int, batch_size: int, seq_len: int) -> dict[str, Any]:
    return {
        "model.name": "transformer",
        "model.num_layers": layers,
        "model.hidden_size": width,
        "model.dropout": 0.1,
        "train.batch_size": batch_size,
        "train.seq_len": seq_len,
        "optim.learning_rate": 1e-3,
        "optim.weight_decay": 0.01,
    }


def ours(layers: int, width: int, words: int, batch_size: int, seq_len: int, dtype: str) -> Work:
    chosen = settings(layers, width, batch_size, seq_len) | {"train.dtype": dtype}
    return training_steps(words, chosen, 2)


def theirs(*shape: Any) -> Work:
    from benchmarks.pytorch import transformer_step

    return transformer_step(*shape)


def our_generation(
    layers: int, width: int, words: int, batch_size: int, seq_len: int, sample: bool
) -> Work:
    import jax

    from seqjax.config import validate
    from seqjax.data.vocabulary import Vocabulary
    from seqjax.decoding.sampling import Sampling
    from seqjax.tasks.language_modelling import build_model, generator_for, window_of

    config = validate({"train.steps": 1} | settings(layers, width, batch_size, seq_len))
    module = build_model(config, Vocabulary([""] * words, zipf_counts(words)), None)
    prompts, generate = zipf_ids(words, batch_size, 16), generator_for(module, window_of(config))
    params = module.init(jax.random.key(0), (), prompts, method="predict")["params"]
    choose = Sampling(1.0, 50, 0.9) if sample else Sampling()
    return lambda: len(generate(params, list(prompts), seq_len - 16, choose)[0])


def their_generation(*shape: Any) -> Work:
    from benchmarks.pytorch import generation

    return generation(*shape)


def title(shape: tuple[int, ...]) -> str:
    return "Transformer {}×{}, {:,} words, {}×{}".format(*shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time only the rows whose title holds this")
    rows = {title(shape): (ours, theirs, *shape, "float32") for shape in (SHAPE, CHARACTERS)}
    for batch_size in (1, 16):
        for way, sample in {"greedy": False, "top-k and top-p": True}.items():
            shape = *SHAPE[:3], batch_size, SHAPE[4], sample
            rows[f"A token, batch {batch_size}, {way}"] = (
                our_generation,
                their_generation,
                *shape,
            )
    only = parser.parse_args().only
    print(HEADER)
    for name, (a, b, *arguments) in rows.items():
        if only in name:
            compare(name, partial(a, *arguments), partial(b, *arguments))


if __name__ == "__main__":
    main()
