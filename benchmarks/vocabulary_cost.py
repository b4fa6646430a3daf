"""The time of a whole `lm_rnn` step against the size of the vocabulary, on generated Zipf text.

python -m benchmarks.vocabulary_cost --plot docs/figures/vocabulary-cost.svg
"""

import argparse
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.language_model import training_steps
from benchmarks.timing import race, tuned
from seqjax.reports import style

WORDS = (10_000, 50_000, 200_000, 800_000)
STEPS_A_DISPATCH = {"full": 1, "class": 2, "huffman": 16, "adaptive": 2, "importance": 16}
"""The heads that are timed. NCE and negative sampling do the same work as importance sampling."""


@style.svg
def plot(times: dict[str, list[float]]) -> Figure:
    figure, (axes,) = style.canvas()
    for name, row in times.items():
        axes.loglog(WORDS, row, label=name, **style.look(name))
    axes.set(xlabel="Words in the vocabulary", ylabel="Milliseconds a step")
    style.plain_log_ticks(axes.xaxis)
    style.plain_log_ticks(axes.yaxis)
    style.legend(figure)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="where to write the plot, as SVG")
    args = parser.parse_args()
    print("| Head |", *(f"{words:,} |" for words in WORDS), "Last ÷ first |")
    print("|---|" + "--:|" * (len(WORDS) + 1))
    times = {}
    for name, size in STEPS_A_DISPATCH.items():
        builders = [partial(training_steps, words, {"head.name": name}, size) for words in WORDS]
        row = times[name] = race([partial(tuned, b) for b in builders], 3 if size < 16 else 9)
        print(f"| `{name}` |", *(f"{ms:,.1f} |" for ms in row), f"{row[-1] / row[0]:.2f} |")
    if args.plot:
        args.plot.write_text(plot(times), "utf-8")


if __name__ == "__main__":
    main()
