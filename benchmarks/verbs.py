"""Reading, tokenising, querying and exporting, each beside its peer, on a small and a large input.

python -m benchmarks.verbs [--only WORD ...] [--sizes small large] [--peer-python PATH]

Each contestant is a program of its own, with empty token caches. *In Python* leaves out its imports
and any loading before the work. *Whole* is all of it, and for seqjax the command, where it has one.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import seqjax
from benchmarks import inputs
from benchmarks.experiments import apart
from benchmarks.second_interpreter import add_peer_python_argument, resolve_peer_python
from benchmarks.timing import SEQJAX, run_program
from seqjax.vectors.space import WordVectors

SIZES = {"small": 2_000, "large": 200_000}
"""Sentences of text, and words with vectors. BERT predicts, and the HMM tags, a twentieth."""
CHECKPOINT = "google/bert_uncased_L-2_H-128_A-2"
SECOND_INTERPRETER_MODULES = {"gensim": "gensim", "KenLM": "kenlm"}
"""The module of each peer that runs in `--peer-python`."""


class Case(NamedTuple):
    """Each side is Python code, in which the work comes after `#`. Files are in the folder."""

    title: str
    peer: str
    ours: str
    theirs: str
    command: str = ""


def _tokenising(kind: str) -> str:
    return f"""from seqjax.data.corpus import load_corpus; from seqjax.schema import Data
#
load_corpus(Data("text", tokenizer="{kind}"))"""


_ARROW = "import pyarrow; pyarrow.array([])\n"  # Its first array imports pandas.
_KEYED = "from gensim.models import KeyedVectors as K\n"
_VECTORS = "import seqjax, seqjax.formats.word_vectors\n"
_ARPA = "import seqjax, seqjax.trained.ngrams\n"
_TABLE = "from seqjax.data.labelled import read_examples; from seqjax.schema import Data\n#\n"
_BERT = """import torch, transformers as t
words = t.AutoTokenizer.from_pretrained("exported")
model = t.AutoModelForSequenceClassification.from_pretrained("exported").eval()
"""
CASES = (
    Case(
        "Words to a vocabulary and ids",
        "gensim",
        _tokenising("whitespace"),
        """from gensim.models import Word2Vec
#
Word2Vec(min_count=1, vector_size=1).build_vocab(corpus_file="text")""",
    ),
    Case(
        "Learning and applying BPE",
        "SentencePiece",
        _tokenising("bpe"),
        """import sentencepiece as s
#
s.SentencePieceTrainer.train(input="text", model_prefix="bpe", model_type="bpe", vocab_size=8000,
    hard_vocab_limit=False, minloglevel=2)
s.SentencePieceProcessor("bpe.model").encode(open("text").readlines())""",
    ),
    Case(
        "Applying WordPiece",
        "tokenizers",
        """from seqjax.formats.bert import Checkpoint
codec, lines = Checkpoint("exported").codec, open("text").readlines()
#
codec.encode(lines)""",
        """import tokenizers
words, lines = tokenizers.Tokenizer.from_file("exported/tokenizer.json"), open("text").readlines()
#
[found.ids for found in words.encode_batch(lines)]""",
    ),
    Case(
        "Reading a CSV file",
        "pandas",
        _TABLE + "read_examples('csv', Data(), False)",
        "import pandas\n#\npandas.read_csv('csv', dtype=str, keep_default_na=False)",
    ),
    Case(
        "Reading CoNLL",
        "NLTK",
        _TABLE + "read_examples('conll', Data(), True)",
        """from nltk.corpus.reader import ConllCorpusReader
#
list(ConllCorpusReader(".", "conll", ["words", "pos"]).tagged_sents())""",
    ),
    Case(
        "Tagging with an HMM",
        "NLTK",
        "import seqjax\nmodel = seqjax.load('hmm')\n#\nmodel.predict(open('lines'))",
        """import pickle
model = pickle.load(open("hmm.pickle", "rb"))
#
model.tag_sents([line.split() for line in open("lines")])""",
        "predict hmm",
    ),
    Case(
        "Reading ARPA, and scoring",
        "KenLM",
        _ARPA + "#\nseqjax.load('model.arpa').evaluate('text')",
        "import kenlm\n#\nsum(map(kenlm.Model('model.arpa').score, open('text')))",
        "eval model.arpa --data=text",
    ),
    Case(
        "Scoring with a stored 5-gram",
        "KenLM",
        _ARPA + "#\nseqjax.load('ngram').evaluate('text')",
        "import kenlm\n#\nsum(map(kenlm.Model('model.kenlm').score, open('text')))",
        "eval ngram --data=text",
    ),
    *(
        Case(
            f"Reading {name}, and a query",
            "gensim",
            _VECTORS + f"#\nseqjax.load_vectors('words{name}').similar('w7')",
            _KEYED
            + f"#\nK.load_word2vec_format('words{name}', binary={binary}).most_similar('w7')",
            f"vectors words{name} similar w7",
        )
        for name, binary in ((".vec", False), (".bin", True))
    ),
    Case(
        "Exporting .vec",
        "gensim",
        _VECTORS + "vectors = seqjax.load_vectors('words.bin')\n#\nvectors.save('out.vec')",
        _KEYED + "v = K.load_word2vec_format('words.bin', binary=True)\n#\n"
        "v.save_word2vec_format('out.vec')",
        "export words.bin --out=out.vec",
    ),
    Case(
        "Exporting BERT",
        "transformers",
        """import seqjax, seqjax.formats.bert_export
model = seqjax.load("bert"); model.params
#
model.export("out")""",
        _BERT + "#\nmodel.save_pretrained('saved'); words.save_pretrained('saved')",
        "export bert --out=out",
    ),
    Case(
        "BERT's first prediction",
        "transformers",
        "import seqjax\nmodel = seqjax.load('bert'); model.params\n#\nmodel.predict(open('lines'))",
        _BERT
        + """#
lines = sorted(open("lines"), key=len)
with torch.inference_mode():
    for at in range(0, len(lines), 32):
        batch = words(lines[at : at + 32], padding=True, truncation=True, return_tensors="pt")
        model(**batch).logits.argmax(1)""",
        "predict bert",
    ),
)


def prepare(folder: Path, count: int) -> None:
    """Writes every file and run that the cases read. KenLM's build_binary must be on the PATH."""
    import pickle

    from nltk.corpus.reader import ConllCorpusReader
    from nltk.probability import LaplaceProbDist
    from nltk.tag import HiddenMarkovModelTagger

    for kind in "text", "csv", "conll":
        inputs.write(folder, kind, count).rename(folder / kind)
    (folder / "lines").write_text("\n".join(map(" ".join, inputs.sentences(count // 20, 2))))
    vectors = np.random.default_rng(0).normal(size=(count, 100))
    for name in "words.vec", "words.bin":
        WordVectors([f"w{n}" for n in range(count)], vectors).save(folder / name)
    seqjax.run("lm_ngram", folder / "ngram", {"data.train": folder / "text"})
    seqjax.load(folder / "ngram").export(folder / "model.arpa")
    run_program(["build_binary", str(folder / "model.arpa"), str(folder / "model.kenlm")])
    tagged = inputs.write(folder, "conll", 2000)
    seqjax.run("tag_hmm", folder / "hmm", {"data.train": tagged})
    sentences = ConllCorpusReader(str(folder), tagged.name, ["words", "pos"]).tagged_sents()
    tagger = HiddenMarkovModelTagger.train(
        list(sentences), estimator=LaplaceProbDist, transform=list
    )
    (folder / "hmm.pickle").write_bytes(pickle.dumps(tagger))
    settings = {"data.train": inputs.write(folder, "csv", 500), "model.pretrained": CHECKPOINT}
    seqjax.run("bert_finetune", folder / "bert", settings | {"train.steps": 1})
    seqjax.load(folder / "bert").export(folder / "exported")


def timed(code: str, folder: Path, python: str = sys.executable) -> tuple[float, float]:
    """The seconds of the work, and of the whole program."""
    start = f"import os, time; os.chdir({str(folder)!r})\n"
    code = code.replace("\n#\n", "\nstart = time.perf_counter()\n")
    code += "\nprint(time.perf_counter() - start)"
    with tempfile.TemporaryDirectory() as cache:
        done = run_program([python, "-c", start + code], {"SEQJAX_CACHE": cache})
    return float(done.output), done.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the cases' titles")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    add_peer_python_argument(parser)
    args = parser.parse_args()
    cases = [case for case in CASES if any(word in case.title for word in args.only)]
    peers = SECOND_INTERPRETER_MODULES.keys() & {case.peer for case in cases}
    peer_python = resolve_peer_python(
        args.peer_python, [SECOND_INTERPRETER_MODULES[peer] for peer in peers]
    )
    print("| Work | Input | Peer | In Python, s | Peer's | Ratio | Whole, s | Peer's | Ratio |")
    print(f"|---|---|---|{'--:|' * 6}")
    with tempfile.TemporaryDirectory() as root:
        os.environ["NLTK_DATA"] = root  # Where NLTK's readers look for corpora.
        for size in args.sizes:
            Path(root, size).mkdir()
            apart(prepare, Path(root, size), SIZES[size])
        for case in cases:
            python = peer_python if case.peer in peers else sys.executable
            for size in args.sizes:
                folder = Path(root, size)
                ours = list(timed(_ARROW + case.ours, folder))
                theirs = timed(case.theirs, folder, python)
                if case.command:
                    command = ["env", "-C", str(folder), *SEQJAX, *case.command.split()]
                    ours[1] = run_program(command, given=(folder / "lines").read_text()).seconds
                pairs = zip(ours, theirs, strict=True)
                cells = " | ".join(f"{a:.2f} | {b:.2f} | {b / a:.1f}" for a, b in pairs)
                print(f"| {case.title} | {size} | {case.peer} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
