"""Files in a made-up language, on which nothing in seqjax was tuned.

Words are syllables with Zipf's frequencies, from an open vocabulary. A line has about 18 of them.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_SYLLABLES = [a + b for a in "bdfghklmnprstvwz" for b in ("a", "e", "i", "o", "u", "an", "er", "é")]
_TAGS = ["O", *(f"{mark}-{kind}" for kind in "ABCDEFGHIJ" for mark in "BI")]


def _word(rank: int) -> str:
    rest, digit = divmod(rank, len(_SYLLABLES))
    return _SYLLABLES[digit] + (_word(rest - 1) if rest else "")


def sentences(count: int, seed: int = 0) -> list[list[str]]:
    rng = np.random.default_rng(seed)
    lengths = np.ceil(rng.gamma(5, 3.5, count)).astype(int)
    ranks, places = np.unique(rng.zipf(1.25, lengths.sum()) % 10**6, return_inverse=True)
    words = iter(np.array([_word(rank) for rank in ranks.tolist()], object)[places])
    return [list(itertools.islice(words, length)) for length in lengths.tolist()]


def _lines(kind: str, count: int, seed: int) -> Iterator[str]:
    if kind == "numbers":
        noise = np.random.default_rng(seed).normal(0, 0.1, count + 50)
        yield from (f"{n / 10},{np.sin(n / 7) + x:.4f}" for n, x in enumerate(noise.tolist()))
        return
    if kind == "sums":
        terms = np.random.default_rng(seed).integers(10**5, size=(count, 2)).tolist()
        yield from (f"{a}+{b}\t{a + b}" for a, b in terms)
        return
    yield from ["text,label"] * (kind == "csv")
    for n, words in enumerate(sentences(count, seed)):
        text = " ".join(words)
        if kind == "text":
            yield f"{text} ." + "\n" * (n % 10 == 9)
        elif kind == "pairs":
            yield f"{text}\t{text[::-1]}"
        elif kind == "csv":
            yield f'"{text}, {words[0]}",{len(words[0]) % 3}'
        else:
            yield "".join(f"{word} {_TAGS[sum(word.encode()) % len(_TAGS)]}\n" for word in words)


def write(folder: Path, kind: str, count: int, seed: int = 0) -> Path:
    """A file of `count` examples: `text`, `pairs`, `sums`, `csv`, `conll` or `numbers`."""
    path = folder / f"{count}-{seed}.{kind}"
    if not path.exists():
        path.write_text("".join(f"{line}\n" for line in _lines(kind, count, seed)), "utf-8")
    return path
