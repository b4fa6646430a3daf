"""Preparation time and peak memory of a language model, on a text and on ten copies of it.

python -m benchmarks.large_corpus TEXT
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import SEQJAX, run_program
from seqjax.data.sources import read_blocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    source = parser.parse_args().text
    print("| Text | Preparation, s | Its peak GB | Peak GB of 100 steps |\n|---|--:|--:|--:|")
    for title, copies, line_end in (
        ("Once", 1, "\n"),
        ("Ten times", 10, "\n"),
        ("Ten times, as one line", 10, " "),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            with Path(scratch, "text").open("w") as file:
                for _ in range(copies):
                    file.writelines(block.replace("\n", line_end) for block in read_blocks(source))
            settings = [
                f"data.train={scratch}/text",
                "data.max_vocab=50000",
                "head.name=nce",
                "train.steps=100",
            ]
            settings += [f"data.holdout={0.001 / copies}", "train.eval_every=100"]
            command = [
                *SEQJAX,
                "--config=lm_rnn",
                f"--workdir={scratch}/run",
                *(f"--config.{x}" for x in settings),
            ]
            prepare, train = (
                run_program(command + more, {"SEQJAX_CACHE": scratch})
                for more in (["--dry-run"], [])
            )
        print(
            f"| {title} | {prepare.seconds:.1f} | {prepare.gigabytes:.2f} | {train.gigabytes:.2f} "
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
