"""A Kneser-Ney model, from text files to test perplexity, beside KenLM's lmplz and query.

python -m benchmarks.ngram train.txt valid.txt test.txt [--order 5]

KenLM's two programs must be on the PATH. lmplz refuses a literal <unk>, so rename it in the files.
"""

import argparse
import re
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import run_program
from seqjax.folder import RunFolder
from seqjax.schema import SPLITS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for split in SPLITS:
        parser.add_argument(split)
    parser.add_argument("--order", default="5")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        arpa = f"{root}/model.arpa"
        options = ["-o", args.order, "-S", "2G", "-T", root, "--text", args.train, "--arpa", arpa]
        counted = run_program(["lmplz", *options])
        query = f"exec query -v summary {shlex.quote(arpa)} < {shlex.quote(args.test)}"
        scored = run_program(["sh", "-c", query])
        flags = [f"--config.data.{split}={getattr(args, split)}" for split in SPLITS]
        flags += [f"--config.model.order={args.order}", f"--workdir={root}/run"]
        command = [sys.executable, "launch.py", "--config=lm_ngram", *flags]
        ours = run_program(command, {"SEQJAX_CACHE": f"{root}/cache"})
        perplexity = RunFolder(Path(root, "run")).result()["test/perplexity"]
    theirs = float(re.search(r"including OOVs:\s*(\S+)", scored.output)[1])
    seconds, gigabytes = counted.seconds + scored.seconds, max(counted.gigabytes, scored.gigabytes)
    print("| | Seconds | Ratio | Peak GB | Test perplexity |\n|---|--:|--:|--:|--:|")
    parts = f"{counted.seconds:.1f} + {scored.seconds:.1f}"
    print(f"| KenLM | {parts} | | {gigabytes:.2f} | {theirs:.3f} |")
    ratio = seconds / ours.seconds
    print(
        f"| seqjax | {ours.seconds:.1f} | {ratio:.1f} | {ours.gigabytes:.2f} | {perplexity:.3f} |"
    )


if __name__ == "__main__":
    main()
