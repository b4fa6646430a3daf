"""Every experiment, stage by stage, on a small and a large input: in Python and as commands.

python -m benchmarks.experiments [--only WORD ...] [--sizes small large]

A share is that of the machine's float32 matrix-product limit, counting the products with weights
that a token needs. Attention, padding and all element-wise work count as loss.
"""

import argparse
import importlib
import multiprocessing
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import seqjax
from benchmarks import inputs
from benchmarks.timing import SEQJAX, run_program, seconds_of
from seqjax import schema
from seqjax.plan import make_plan, shipped
from seqjax.sweeps.grid import expand

# The sentences or points to train on, and to evaluate and predict, in the small and the large case.
SIZES = {
    "text": {"small": (2_000, 100), "large": (400_000, 2_000)},
    "sums": {"small": (1_000, 10), "large": (500_000, 5_000)},
    "pairs": {"small": (1_000, 10), "large": (200_000, 300)},
    "csv": {"small": (1_000, 10), "large": (200_000, 10_000)},
    "conll": {"small": (1_000, 10), "large": (100_000, 10_000)},
    "numbers": {"small": (1_000, 10), "large": (90_000, 10_000)},
}
COLUMNS = (
    *("Read, s", "Compile, s", "Again, s", "Train, k/s", "Share", "Evaluate, k/s", "Share"),
    *("Predict, k/s", "`eval`, s", "`predict`, s"),
)


def kind_of(name: str) -> str:
    """The kind of file that an experiment reads."""
    kinds = {
        "sums": ("addition",),
        "pairs": schema.TRANSLATORS,
        "csv": ("bert_finetune", "classify_rnn"),
        "conll": ("tag_rnn", "tag_hmm"),
        "numbers": schema.REGRESSORS,
    }
    return next((kind for kind, names in kinds.items() if name in names), "text")


def settings_for(name: str, size: str, root: Path) -> dict[str, Any]:
    """The experiment's defaults, but for three seconds, and with at most 20,000 words in a head."""
    config = seqjax.experiment(name)
    model, kind = config.model.name, kind_of(name)
    settings: dict[str, Any] = {"data.train": inputs.write(root, kind, SIZES[kind][size][0])}
    if model != "glove":
        settings |= dict.fromkeys(("data.valid", "data.test"), inputs.write(root, kind, 50, 1))
    if model not in schema.COUNTED_MODELS:
        settings |= {"train.seconds": 3, "train.log_every": 1}
    if model not in (*schema.COUNTED_MODELS, "glove"):
        settings["train.eval_every"] = 10**9
    if model in (*schema.NEURAL_MODELS, "elmo") and config.data.tokenizer != "bpe":
        settings["data.max_vocab"] = 20_000
    return settings


def lines_for(name: str, count: int) -> list[str]:
    """What `predict` is given. Models that predict nothing get none."""
    if name == "addition":
        return [f"{n * 7919 % 10**5}+{n}" for n in range(count)]
    if name in schema.REGRESSORS:
        return [
            " ".join([f"{n / count}"] * (24 if name == "forecast" else 1)) for n in range(count)
        ]
    if name in (*schema.EXAMPLE_MODELS, "bert_pretrain"):
        end = " [MASK]" * (name == "bert_pretrain")
        return [" ".join(words) + end for words in inputs.sentences(count, 2)]
    return []


def weights_a_token(model: Any, training: bool) -> float:
    """How many weights a token is multiplied by. Word vectors train beside gensim instead."""
    from flax.traverse_util import flatten_dict

    config, name = model.config, model.config.model.name
    if name in (*schema.COUNTED_MODELS, *schema.VECTOR_MODELS, "kernel_regression"):
        return 0
    sizes = {path: x.size for path, x in flatten_dict(model.params).items() if x.ndim == 2}
    body = sum(size for path, size in sizes.items() if path[-1].endswith("kernel"))
    output = ("embedding", "rows") if config.model.tie_weights else ("head", "table", "rows")
    head = sizes.get(output, 0)
    if training and config.head.name in schema.SAMPLED_HEADS:
        head = config.head.num_samples * config.model.hidden_size
    head *= {"elmo": 2, "bert_pretrain": 0.15}.get(name, 1)
    return (body + head) / (2 if name in schema.TRANSLATORS else 1)  # It has two sides.


def product_limit() -> float:
    """Multiply-adds a second, in a large product."""
    import jax

    x, square = jax.numpy.ones((2048, 2048)), jax.jit(lambda x: x @ x)
    return 2048**3 / min(seconds_of(lambda: square(x).block_until_ready()) for _ in range(20))


def in_python(name: str, settings: dict[str, Any], run: Path, file: Path, count: int) -> Any:
    """The stages of a first launch; then a loaded, warm model's speed in tokens or points."""
    from seqjax.tasks.registry import Tasks, task_class

    (point,) = expand(make_plan(seqjax.experiment(name), settings))
    kind = point.config.model.name
    task_class(kind), importlib.import_module("seqjax.runner")
    found = {"read": seconds_of(lambda: Tasks()(point.config))}
    result, model = seqjax.run(name, run, settings), seqjax.load(run)
    found |= {"compile": result.get("compile/seconds"), "train": result["train/tokens_per_second"]}
    if rows := model.folder.metrics():  # The first step also pays for fresh memory.
        first = rows[0]["train/seconds"] / result["train/seconds"]
        found["train"] *= (1 - rows[0]["step"] / result["train/steps"]) / (1 - first)
    lines = lines_for(name, count)
    texts = lines or file.read_text("utf-8").splitlines()
    size = count if kind in schema.REGRESSORS else len(model.codec.encode(texts).values)
    for verb, given in {"evaluate": kind != "glove" and file, "predict": lines}.items():
        if given:
            getattr(model, verb)(given)
            found[verb] = size / seconds_of(getattr(model, verb), given)
    return found | {"weights": [weights_a_token(model, training) for training in (False, True)]}


def first_step(command: list[str], folder: Path) -> float:
    """The seconds from a launch to its first row of metrics, or a counted model's result."""
    start, signs = time.perf_counter(), (folder / "metrics.jsonl", folder / "result.json")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, f"--workdir={folder}"], **quiet) as process:
        while not any(path.exists() and path.stat().st_size for path in signs):
            if process.poll():
                raise RuntimeError(f"{command} failed")
            time.sleep(0.02)
        process.kill()
    return time.perf_counter() - start


def apart(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def row(name: str, size: str, root: Path, scratch: Path, limit: float) -> list[str]:
    os.environ["SEQJAX_CACHE"], run = str(scratch), scratch / "run"
    model, settings = seqjax.experiment(name).model.name, settings_for(name, size, root)
    count = SIZES[kind_of(name)][size][1]
    file = inputs.write(root, kind_of(name), count, 2)
    found = apart(in_python, name, settings, run, file, count)
    flags = [f"--config={name}", *(f"--config.{key}={value}" for key, value in settings.items())]
    found["again"] = first_step([*SEQJAX, *flags], scratch / "again")
    if "evaluate" in found:
        found["eval"] = run_program([*SEQJAX, "eval", str(run), f"--data={file}"]).seconds
    if lines := lines_for(name, count):
        found["verb"] = run_program([*SEQJAX, "predict", str(run)], given="\n".join(lines)).seconds
    elif model in schema.LANGUAGE_MODELS:
        found["verb"] = run_program([*SEQJAX, "generate", str(run), f"--length={count}"]).seconds

    def seconds(*keys: str) -> list[str]:
        return [f"{found[key]:.1f}" if found.get(key) else "" for key in keys]

    def speed(key: str, passes: int = 0) -> list[str]:
        rate = found.get(key, 0)
        share = passes * found["weights"][key == "train"] * rate / limit
        cell = f"{rate / 1e3:,.{0 if rate >= 1e4 else 1}f}" if rate else ""
        return [cell, f"{share:.0%}" if share else ""]

    return [
        *seconds("read", "compile", "again"),
        *speed("train", 3),
        *speed("evaluate", model not in schema.TRANSLATORS),  # Theirs includes a beam search.
        speed("predict")[0],
        *seconds("eval", "verb"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the experiments' names")
    parser.add_argument("--sizes", nargs="+", default=["small", "large"])
    args, limit = parser.parse_args(), apart(product_limit)
    print(f"The product limit: {2 * limit / 1e9:.0f} GFLOP/s")
    for verb in "--help", "list":
        seconds = min(run_program([*SEQJAX, verb]).seconds for _ in range(3))
        print(f"`seqjax {verb}`: {seconds:.2f} s")
    print(f"\n| Experiment | Input | {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * len(COLUMNS)}")
    names = [name for name in shipped() if "/" not in name and not seqjax.experiment(name).sweep]
    with tempfile.TemporaryDirectory() as root:
        for name in (name for name in names if any(word in name for word in args.only)):
            for size in args.sizes:
                with tempfile.TemporaryDirectory() as scratch:
                    cells = row(name, size, Path(root), Path(scratch), limit)
                print(f"| `{name}` | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
