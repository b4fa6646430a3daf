"""Analogy and similarity scores, by the conventions of gensim.

Only the `limit` most frequent words take part. Letter case is ignored, and a word stands for its
most frequent form. Items with any other word are left out, and `coverage` is the share that stays.
"""

import dataclasses
import os
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from seqjax.data.vocabulary import numbered
from seqjax.errors import InputError
from seqjax.vectors.cosines import unit
from seqjax.vectors.evaluation_files import EvaluationFile

if TYPE_CHECKING:
    from seqjax.vectors.space import WordVectors

LIMIT = 30_000

Scores = dict[str, float | int | None]
"""A score is None where it is undefined, as when nothing is covered."""

_GUESSES = 5
"""gensim looks this far down the ranking for a word that is no other case of a query word."""
_TABLE_ROWS, _TABLE_CELLS = 256, 2**26
"""The largest table of cosines."""


def read_evaluation(source: str | os.PathLike[str]) -> "Analogies | Similarities":
    """Parses a file of either kind. The result can score any number of sets of vectors."""
    file = EvaluationFile(os.fspath(source))
    if file.holds_pairs:
        pairs, judgements = file.pairs()
        return Similarities(_Items(pairs), np.array(judgements))
    questions, sections = file.questions()
    return Analogies(_Items(questions), np.array(sections))


class _Items:
    """Rows of equally many words."""

    def __init__(self, rows: list[list[str]]) -> None:
        ids, words = numbered(word.upper() for row in rows for word in row)
        self._ids = {word: index for index, word in enumerate(words)}
        self._ids_NK = ids.reshape(len(rows), -1)

    def look_up(self, words: list[str], limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Finds the items in a vocabulary.

        Returns:
          The vocabulary rows [covered, K] of the covered items; which items those are [N]; and for
          each word within the limit, the row that stands for it if an item has it, or else -1.
        """
        if limit < 0:
            raise InputError(f"limit must be a number of words, or 0 for all, not {limit}")
        words, ids, normalize = words[: limit or None], self._ids, unicodedata.normalize
        ids_V = np.array([ids.get(normalize("NFC", word).upper(), -1) for word in words], int)
        used = np.flatnonzero(ids_V >= 0)
        found, first = np.unique(ids_V[used], return_index=True)
        rows = np.full(len(ids) + 1, -1)  # The last entry answers the id -1.
        rows[found] = used[first]
        covered_N = (rows[self._ids_NK] >= 0).all(axis=1)
        return rows[self._ids_NK[covered_N]], covered_N, rows[ids_V]


@dataclasses.dataclass(frozen=True, eq=False)
class Analogies:
    """Questions `a b c d`, each answered by the other word that is nearest to b - a + c."""

    items: _Items
    sections_N: np.ndarray

    def score(self, vectors: "WordVectors", limit: int = LIMIT) -> Scores:
        """The accuracy on the covered questions, in all and as `SECTION/accuracy`."""
        rows_Q4, covered_N, forms_V = self.items.look_up(vectors.words, limit)
        answers = _answers(unit(vectors.vectors[: len(forms_V)]), rows_Q4[:, :3].tolist(), forms_V)
        correct_Q = np.fromiter(answers, int) == rows_Q4[:, 3]
        scores: Scores = {
            "accuracy": _mean(correct_Q),
            "correct": int(correct_Q.sum()),
            "questions": len(covered_N),
            **_coverage(covered_N, limit or len(vectors)),
        }
        sections_Q = self.sections_N[covered_N]
        for name in filter(None, dict.fromkeys(self.sections_N.tolist())):
            section = correct_Q[sections_Q == name]
            scores |= {f"{name}/accuracy": _mean(section), f"{name}/answered": len(section)}
        return scores


@dataclasses.dataclass(frozen=True, eq=False)
class Similarities:
    """Pairs of words, each with a judgement of how similar they are."""

    items: _Items
    judgements_N: np.ndarray

    def score(self, vectors: "WordVectors", limit: int = LIMIT) -> Scores:
        """The correlations between the judgements and the cosines of the covered pairs."""
        rows_P2, covered_N, _ = self.items.look_up(vectors.words, limit)
        cosines_P = unit(vectors.vectors[rows_P2]).prod(axis=1).sum(axis=1)
        judgements_P = self.judgements_N[covered_N]
        return {
            "spearman": _correlation(_ranks(judgements_P), _ranks(cosines_P)),
            "pearson": _correlation(judgements_P, cosines_P),
            "pairs": len(covered_N),
            **_coverage(covered_N, limit or len(vectors)),
        }


def _answers(unit_VD: np.ndarray, queries: list[list[int]], forms_V: np.ndarray) -> Iterator[int]:
    """For each query, the entry of `forms_V` for its answer.

    Questions share their words, so each word's cosines are computed once and then only added up.
    That takes about 2 V operations a question in place of 2 V D.
    """
    max_words = min(_TABLE_ROWS, _TABLE_CELLS // max(len(unit_VD), 1))
    for words, group in _groups(queries, max_words):
        cosines = dict(zip(words, unit_VD[words] @ unit_VD.T, strict=True))
        pair = None
        for a, b, c in group:
            if pair != (a, b):
                pair, offset_V = (a, b), cosines[b] - cosines[a]
            scores_V = offset_V + cosines[c]
            scores_V[a] = scores_V[b] = scores_V[c] = -np.inf
            for _ in range(_GUESSES):
                best = scores_V.argmax()
                if (answer := int(forms_V[best])) not in (a, b, c):
                    break
                scores_V[best] = -np.inf
            yield answer


def _groups(queries: list[list[int]], size: int) -> Iterator[tuple[list[int], list[list[int]]]]:
    """Runs of queries with about `size` distinct words, each after those words."""
    start, words = 0, set()
    for end, query in enumerate(queries, 1):
        words.update(query)
        if len(words) >= size or end == len(queries):
            yield list(words), queries[start:end]
            start, words = end, set()


def _coverage(covered_N: np.ndarray, limit: int) -> Scores:
    return {"answered": int(covered_N.sum()), "coverage": _mean(covered_N), "limit": limit}


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share their mean rank."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[which]


def _correlation(x: np.ndarray, y: np.ndarray) -> float | None:
    return float(np.corrcoef(x, y)[0, 1]) if len(x) and np.ptp(x) and np.ptp(y) else None
