"""Analogy and similarity evaluation beside gensim's: the scores and the times, on the same vectors.

python -m benchmarks.vector_evaluation vectors.bin questions-words.txt wordsim353.tsv
    [--peer-python PATH]

Both sides read the evaluation file within their time. Loading the vectors is not timed.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.second_interpreter import add_peer_python_argument, resolve_peer_python
from seqjax.formats.word_vectors import read_vectors
from seqjax.vectors.evaluation import LIMIT, Analogies, read_evaluation
from seqjax.vectors.space import WordVectors

# Reads a request from each line of stdin, and prints the score and the seconds as a line of JSON.
PEER = """
import json, sys, time
import numpy as np
from gensim.models import KeyedVectors
table = np.load(sys.argv[1])
peer = KeyedVectors(table.shape[1])
peer.add_vectors(json.loads(input()), table)
peer.fill_norms()
print("null", flush=True)
for file, limit, metric in map(json.loads, sys.stdin):
    start = time.perf_counter()
    if metric == "accuracy":
        score = peer.evaluate_word_analogies(file, restrict_vocab=limit)[0]
    else:
        score = peer.evaluate_word_pairs(file, restrict_vocab=limit)[1].statistic
    print(json.dumps([float(score), time.perf_counter() - start]), flush=True)
"""


@contextlib.contextmanager
def start_gensim(python: str, vectors: WordVectors) -> Iterator[Callable[..., list[float]]]:
    """Loads `vectors` into gensim, in a process of the interpreter `python`.

    Yields:
      A function from (file, limit, metric) to the score and the seconds of the evaluation.
    """
    with tempfile.NamedTemporaryFile(suffix=".npy") as table_file:
        np.save(table_file.name, vectors.vectors)
        command, pipe = [python, "-c", PEER, table_file.name], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

            def send_request(*values: object) -> list[float]:
                print(json.dumps(values), file=process.stdin, flush=True)
                if not (response := process.stdout.readline()):
                    raise RuntimeError(f"gensim's process exited with status {process.wait()}")
                return json.loads(response)

            send_request(*vectors.words)
            yield send_request


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", help="a vector file")
    parser.add_argument("files", nargs="+", help="analogy and similarity files")
    parser.add_argument("--limit", type=int, default=LIMIT, help="how many frequent words to use")
    parser.add_argument("--repeats", type=int, default=3, help="turns, of which the median counts")
    add_peer_python_argument(parser)
    args = parser.parse_args()
    peer_python = resolve_peer_python(args.peer_python, ["gensim"])
    vectors = read_vectors(args.vectors)
    limit = args.limit or len(vectors)
    print("| File | Coverage | Score | seqjax | gensim | seqjax, ms | gensim, ms | Ratio |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    with start_gensim(peer_python, vectors) as evaluate_with_gensim:
        for file in args.files:
            metric = "accuracy" if isinstance(read_evaluation(file), Analogies) else "spearman"
            seconds, peer_seconds = [], []
            for _ in range(args.repeats):
                start = time.perf_counter()
                scores = vectors.evaluate(file, limit)
                seconds.append(time.perf_counter() - start)
                peer_score, peer_duration = evaluate_with_gensim(file, limit, metric)
                peer_seconds.append(peer_duration)
            median, peer_median = statistics.median(seconds), statistics.median(peer_seconds)
            print(
                f"| {Path(file).name} | {scores['coverage']:.1%} | {metric} |",
                f"{scores[metric]:.6f} | {peer_score:.6f} |",
                f"{1000 * median:,.1f} | {1000 * peer_median:,.1f} | {peer_median / median:.1f} |",
            )


if __name__ == "__main__":
    main()
