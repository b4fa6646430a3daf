"""Sixteen short points as one sweep, beside sixteen launches. Both start with empty caches.

python -m benchmarks.sweep
"""

import itertools
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import run_program
from seqjax.folder import RunFolder

RATES, SEEDS = (0.003, 0.006, 0.01, 0.02), (0, 1, 2, 3)
SMALL = {
    "data.max_vocab": 2000,
    "data.holdout": 0.005,
    "model.hidden_size": 32,
    "train.batch_size": 16,
    "train.seq_len": 16,
    "train.steps": 200,
    "train.eval_tokens": 2048,
    "eval.sample_tokens": 0,
}


def launch(cache: Path, workdir: Path, *flags: str) -> float:
    """The seconds that a command takes."""
    command = [sys.executable, "launch.py", "--config=lm_rnn", f"--workdir={workdir}", *flags]
    command += [f"--config.{key}={value}" for key, value in SMALL.items()]
    return run_program(command, {"SEQJAX_CACHE": str(cache)}).seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root, alone = Path(name), 0.0
        axes = [
            f"--sweep.{key}={','.join(map(str, values))}"
            for key, values in (("optim.learning_rate", RATES), ("seed", SEEDS))
        ]
        ways = {"sweep": [], "packed": ["--config.launch.pack=16"]}
        seconds = {
            way: launch(root / f"{way}-cache", root / way, *axes, *flags)
            for way, flags in ways.items()
        }
        gaps = dict.fromkeys(ways, 0.0)
        for rate, seed in itertools.product(RATES, SEEDS):
            point = f"optim.learning_rate={rate},seed={seed}"
            flags = (f"--config.{setting}" for setting in point.split(","))
            alone += launch(root / "cache", root / "alone" / point, *flags)
            solo, *swept = (
                RunFolder(root / way / point).result()["valid/perplexity"]
                for way in ("alone", *ways)
            )
            gaps = {
                way: max(gaps[way], abs(x / solo - 1)) for way, x in zip(ways, swept, strict=True)
            }
    print("| | Seconds | Ratio | Largest difference in perplexity |\n|---|--:|--:|--:|")
    print(f"| sixteen launches | {alone:.0f} | | |")
    for way in ways:
        print(f"| {way} | {seconds[way]:.0f} | {alone / seconds[way]:.1f} | {gaps[way]:.0e} |")


if __name__ == "__main__":
    main()
