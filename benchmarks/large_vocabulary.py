"""Can an approximation reach the full softmax's 15-minute perplexity in a tenth of the time?

python -m benchmarks.large_vocabulary FOLDER --plot docs/figures/large-vocabulary.svg

FOLDER holds train.txt.xz, valid.txt.xz and test.txt.xz. The runs resume, like any others.
"""

import argparse
from pathlib import Path

import seqjax
from benchmarks.heads import NAMES
from seqjax.folder import RunFolder
from seqjax.reports import plots
from seqjax.reports.ranking import Entry
from seqjax.reports.tables import ranked_tables
from seqjax.results import read_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=900, help="the full softmax's time")
    parser.add_argument("--workdir", type=Path, default=Path("runs/large_vocabulary"))
    parser.add_argument("--plot", type=Path, help="where to write the curves, as SVG")
    args = parser.parse_args()

    shared = {f"data.{s}": str(args.folder / f"{s}.txt.xz") for s in ("train", "valid", "test")}
    shared |= {"data.min_count": 5, "train.eval_tokens": 16_384}
    runs = []
    for name in NAMES:
        own = {"head.name": name, "train.seconds": args.seconds / (1 if name == "full" else 10)}
        seqjax.run("lm_rnn", args.workdir / name, shared | own)
        runs.append(read_run(RunFolder(args.workdir / name), {"head.name": name}))

    (table,) = ranked_tables(runs)
    for row in (table.header, ["---"] + ["--:"] * (len(table.header) - 1), *table.rows):
        print(f"| {' | '.join(row)} |")
    if args.plot:
        entries = [Entry([run]) for run in runs]
        args.plot.write_text(plots.curves({"train/seconds": entries}, log_x=True), "utf-8")


if __name__ == "__main__":
    main()
