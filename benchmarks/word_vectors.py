"""Word vectors beside gensim's, each a whole program from a text file to saved vectors.

python -m benchmarks.word_vectors corpus.txt --sets questions-words.txt wordsim353.tsv
    [--models skipgram huffman cbow fasttext glove] [--width 300] [--epochs 1]
    [--peer-python PATH]

gensim reads the file in its `corpus_file` mode, with a thread for each core. Analogies are scored
among the 30,000 most frequent words, and similarities among all.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import seqjax
from benchmarks.second_interpreter import add_peer_python_argument, resolve_peer_python
from benchmarks.timing import run_program
from seqjax.vectors.evaluation import LIMIT, Analogies, read_evaluation

MODELS = {
    "skipgram": (["--config=skipgram"], {"sg": 1}),
    "huffman": (
        ["--config=skipgram", "--config.head.name=huffman"],
        {"sg": 1, "hs": 1, "negative": 0},
    ),
    "cbow": (["--config=cbow"], {"sg": 0}),
    "fasttext": (["--config=fasttext"], {"sg": 1}),
    "glove": (["--config=glove"], None),
}

PEER = """
import json, sys, time
from gensim.models import FastText, Word2Vec
name, corpus, out, options = sys.argv[1:]
model = (FastText if name == "fasttext" else Word2Vec)(**json.loads(options))
model.build_vocab(corpus_file=corpus)
start = time.perf_counter()
model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=model.epochs)
print(time.perf_counter() - start)
model.wv.save_word2vec_format(out, binary=True)
"""


def ours(name: str, args: argparse.Namespace, root: Path) -> tuple[float, float, float]:
    """The seconds of training and of the whole, and the peak memory in GB. Caches start empty."""
    flags = [f"--config.data.train={args.corpus}", f"--config.model.embed_size={args.width}"]
    flags += [f"--config.train.epochs={args.epochs}"] * bool(args.epochs)
    launch, cache = [sys.executable, "launch.py"], {"SEQJAX_CACHE": str(root / "cache")}
    trained = run_program([*launch, *MODELS[name][0], *flags, f"--workdir={root / 'run'}"], cache)
    saved = run_program([*launch, "export", str(root / "run"), f"--out={root / 'out.bin'}"])
    seconds = seqjax.load(root / "run").result["train/seconds"]
    return seconds, trained.seconds + saved.seconds, trained.gigabytes


def theirs(name: str, args: argparse.Namespace, root: Path) -> tuple[float, float, float]:
    options = {"vector_size": args.width, "epochs": args.epochs or 5, "workers": os.cpu_count()}
    arguments = name, args.corpus, str(root / "out.bin"), json.dumps(options | MODELS[name][1])
    done = run_program([args.peer_python, "-c", PEER, *arguments])
    return float(done.output), done.seconds, done.gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a plain text file")
    parser.add_argument("--sets", nargs="*", default=[], help="analogy and similarity files")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--width", type=int, default=100)
    parser.add_argument("--epochs", type=int, help="default: 5, and 15 for GloVe")
    add_peer_python_argument(parser)
    args = parser.parse_args()
    if any(MODELS[name][1] for name in args.models):
        args.peer_python = resolve_peer_python(args.peer_python, ["gensim"])
    sets = {Path(file).stem: read_evaluation(file) for file in args.sets}
    columns = ["Model", "Program", "Training, s", "Ratio", "Whole, s", "Ratio", "Peak GB", *sets]
    print(f"| {' | '.join(columns)} |\n|---|---|{'--:|' * (len(columns) - 2)}")
    for name in args.models:
        peer = None
        for program, run in {"gensim": theirs, "seqjax": ours}.items():
            if run is theirs and not MODELS[name][1]:
                continue
            with tempfile.TemporaryDirectory() as root:
                *seconds, gigabytes = run(name, args, Path(root))
                vectors = seqjax.load_vectors(Path(root, "out.bin"))
            cells = [name, program]
            for index, taken in enumerate(seconds):
                cells += [f"{taken:.1f}", f"{peer[index] / taken:.1f}" if peer else ""]
            cells += [f"{gigabytes:.2f}"] + [
                f"{items.score(vectors, LIMIT)['accuracy']:.1%}"
                if isinstance(items, Analogies)
                else f"{items.score(vectors, 0)['spearman']:.3f}"
                for items in sets.values()
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
            peer = seconds


if __name__ == "__main__":
    main()
