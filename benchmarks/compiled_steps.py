"""Compiles training steps for an H100, without a GPU, and prints their structure.

python -m benchmarks.compiled_steps

It needs the cuda extra. The figures are counts and sizes; none of them is a time.
"""

import jax

from benchmarks import heads
from benchmarks.engines import build_task
from benchmarks.timing import zipf_counts, zipf_ids
from seqjax.compilation.step import compile_step

LSTM = {"model.hidden_size": 256, "train.batch_size": 32, "train.seq_len": 32}
TRANSFORMER = {
    "model.name": "transformer",
    "model.num_layers": 2,
    "model.hidden_size": 768,
    "model.num_heads": 12,
    "model.dropout": 0.1,
    "train.batch_size": 8,
    "train.seq_len": 1024,
    "train.dtype": "bfloat16",
}
CASES = {
    **{f"LSTM, `{name}`": (100_000, LSTM | {"head.name": name}) for name in heads.NAMES},
    "Transformer, no attention dropout": (50_257, TRANSFORMER | {"model.attention_dropout": 0}),
    "Transformer, attention dropout": (50_257, TRANSFORMER),
}


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    print(f"jax {jax.__version__}\n")
    print("| Step | Kernels | Dynamic loops | Conditionals | Temporary MB |\n|---|--:|--:|--:|--:|")
    for title, (word_count, settings) in CASES.items():
        task = build_task(zipf_counts(word_count), zipf_ids(word_count, 100_000), settings)
        step = compile_step(task, [task.config])
        counts = " | ".join(map(str, step.counts[:3]))
        print(f"| {title} | {counts} | {step.temporary_bytes / 1e6:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
