"""Mutated files must give a result or an InputError, in bounded memory and processor time.

For a longer search: `python tests/test_fuzz.py FOLDER CASES SEED [PARSER ...]`. The case that
fails stays in the folder.
"""

import logging
import os
import re
import resource
import signal
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from seqjax import InputError, schema
from seqjax.data.labelled import read_examples
from seqjax.formats.arpa import read_arpa
from seqjax.formats.word_vectors import read_vectors

CASES = 600
MEMORY = 2**29
"""The bytes of address space that a parser may add to what the process has."""
SECONDS = 10

ARPA = (
    b"\\data\\\nngram 1=5\nngram 2=4\nngram 3=2\n\n"
    b"\\1-grams:\n-99\t<s>\t-0.3\n-0.7\t</s>\n-1\t<unk>\n-0.4\ta\t-0.2\n-0.6\t\xc3\xa9\t-0.1\n\n"
    b"\\2-grams:\n-0.2\t<s> a\t-0.1\n-0.3\ta \xc3\xa9\t-0.2\n-0.5\ta a\n-0.1\t\xc3\xa9 </s>\n\n"
    b"\\3-grams:\n-0.1\t<s> a \xc3\xa9\n-0.2\ta \xc3\xa9 </s>\n\n\\end\\\n"
)
WORDS = [b"</s>", b"one", "два".encode()]
GLOVE = b"".join(word + b" 0.5 -1e-3\n" for word in WORDS)
BINARY = b"3 2\n" + b"".join(word + b" " + struct.pack("<2f", 0.5, -1) + b"\n" for word in WORDS)


def fasttext(versioned):
    def matrix(rows):
        numbers = np.arange(2 * rows, dtype="<f4").tobytes()
        return b"\0" * versioned + struct.pack("<2q", rows, 2) + numbers

    return (
        struct.pack("<2i", 793712314, 12) * versioned
        + struct.pack("<12id3iq", 2, 5, 5, 1, 5, 1, 2, 2, 4, 2, 4, 100, 1e-4, 3, 3, 0, 9)
        + struct.pack("<q", -1) * versioned
        + b"".join(word + struct.pack("<xqx", 3) for word in WORDS)
        + matrix(3 + 4)
        + matrix(3)
    )


def use_arpa(path):
    model, words = read_arpa(path)
    assert not np.isnan(model.score(np.arange(3 * len(words)) % len(words))).any()


def use_vectors(path):
    vectors = read_vectors(path)
    assert np.isfinite(vectors[vectors.words[0]]).all()
    assert not vectors.subwords or np.isfinite(vectors.subwords.vectors(["unseen"])).all()


def use_labelled(path):
    examples, scheme = read_examples(str(path), schema.Data(), None)
    assert all(len(x.labels) == (len(x.inputs) if scheme.tagging else 1) for x in examples)


CONLL = b"-DOCSTART- X O\n\nHe PRP B-NP\nran VBD B-VP\n# # O\n\nIt PRP B-NP\nis VBZ B-VP\n. . O\n"
CONLLU = b"# text = a\n1-2\tab" + b"\t_" * 8 + b"\n"
CONLLU += b"".join(b"%d\tw\tw\tNOUN" % n + b"\t_" * 6 + b"\n" for n in (1, 2)) + b"\n"

PARSERS = {
    # A file's name: a function of its path, and a sound file to start from.
    "model.arpa": (use_arpa, ARPA),
    "word2vec.vec": (use_vectors, b"3 2\n" + GLOVE),
    "word2vec.bin": (use_vectors, BINARY),
    "glove.txt": (use_vectors, GLOVE),
    "fasttext.bin": (use_vectors, fasttext(True)),
    "fasttext-old.bin": (use_vectors, fasttext(False)),
    "chunks.conll": (use_labelled, CONLL),
    "tree.conllu": (use_labelled, CONLLU),
    "table.csv": (use_labelled, b'Title\ntext,label\n"a, ""b""\nc",1\nd e,0\nnull,1\n'),
    "table.jsonl": (use_labelled, b'{"tokens": ["a", "b"], "tags": [0, 1]}\n' * 3),
}

TOKENS = [
    *b"0 -1 1 2 4 nan inf -inf 1e39 -1e39 -1e308 1e999 1_0 2147483648".split(),
    *b'<s> </s> <UNK> <eos> " ,'.split(),
    *(b"", b" ", b"\t", b"\r", b"\n", b"\0", b"\xff", b"\xef\xbb\xbf", b"\xc2\xa0", b"\x1c"),
    *(b"e\xcc\x81", b"\\", b"9" * 20, b"9" * 5000),
]
NUMBERS = [
    *(struct.pack("<i", n) for n in (0, 1, -1, 64, 2**20, 2**31 - 1, -(2**31))),
    *(struct.pack("<q", n) for n in (0, -1, 2**32, 2**62, -(2**63))),
    *(struct.pack("<f", x) for x in (np.nan, np.inf, 3e38)),
]


def mutate(content, rng):
    """One change to a byte, a binary number, a token, a line or the length."""

    def pick(options):
        return options[rng.integers(len(options))]

    at, kind = rng.integers(len(content) + 1), rng.integers(8)
    if kind == 0:
        return content[:at] + rng.bytes(1) + content[at + rng.integers(2) :]
    if kind == 1:
        return content[:at] + content[at + rng.choice([1, 8, len(content)]) :]
    if kind in (2, 3):
        number, at = pick(NUMBERS), at - at % 4 * (kind == 2)
        return content[:at] + number + content[at + len(number) :]
    parts = re.split(rb"([\s=,]+)", content) if kind < 7 else content.splitlines(True) or [b""]
    at = rng.integers(len(parts))
    parts[at] = pick(TOKENS) if kind < 6 else pick([b"", pick(parts), parts[at] * 2])
    return b"".join(parts)


def fuzz(folder, cases, seed, names):
    """Prints how many cases each parser took and refused. Anything else ends the process."""
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    for name in names:
        (folder / name).write_bytes(PARSERS[name][1])
        PARSERS[name][0](folder / name)
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + MEMORY, held + MEMORY))
    for name in names:
        (parse, sound), refused = PARSERS[name], 0
        for case in range(cases):
            rng, content = np.random.default_rng([seed, case]), sound
            for _ in range(rng.integers(1, 4)):
                content = mutate(content, rng)
            (folder / name).unlink()
            (folder / name).write_bytes(content)
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            try:
                parse(folder / name)
            except InputError as error:
                assert len(str(error)) < len(str(folder)) + 500, "the message is not short"
                refused += 1
        print(name, cases - refused, refused, flush=True)


@pytest.mark.slow
def test_mutated_files_are_read_or_refused(tmp_path):
    ended = subprocess.run(
        [sys.executable, __file__, tmp_path, str(CASES), "0"],
        env=os.environ | {"MALLOC_ARENA_MAX": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ended.returncode == 0, f"{ended.stdout}{ended.stderr}The case is in {tmp_path}"
    counts = [line.split() for line in ended.stdout.splitlines()]
    assert [name for name, *outcomes in counts if "0" not in outcomes] == list(PARSERS)


@pytest.mark.parametrize("old", [b"ngram 1", b"=5"])
def test_an_arpa_count_of_thousands_of_digits_is_refused(old, tmp_path):
    (tmp_path / "model.arpa").write_bytes(ARPA.replace(old, old + b"9" * 5000))
    with pytest.raises(InputError, match="line 2: expected ngram 1=COUNT"):
        read_arpa(tmp_path / "model.arpa")


def test_a_fasttext_bucket_that_no_word_uses_must_be_finite_too(tmp_path):
    # With n-grams of 9 characters, only longer words than these have any.
    content = fasttext(True).replace(struct.pack("<3i", 4, 2, 4), struct.pack("<3i", 4, 9, 9))
    content = content.replace(struct.pack("<f", 13), struct.pack("<f", np.nan))
    (tmp_path / "model.bin").write_bytes(content)
    with pytest.raises(InputError, match="not finite"):
        read_vectors(tmp_path / "model.bin")


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:] or list(PARSERS))
