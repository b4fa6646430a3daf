"""A model from lists of n-grams and their probabilities, such as another program wrote."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqjax import threads
from seqjax.data.vocabulary import EOS_ID
from seqjax.models.ngram.model import NGramModel
from seqjax.models.ngram.trie import Level, pack, surpluses, unpack

_TOLERANCE = 5e-3
"""Enough for logarithms that were rounded to three decimals."""


class Listing(NamedTuple):
    """The n-grams of one order: a row of ids, a log-probability and a log back-off for each."""

    ids: np.ndarray
    log_probs: np.ndarray
    backoffs: np.ndarray


class Repeated(ValueError):
    """A listing holds an n-gram twice: the second time in `row`."""

    def __init__(self, order: int, row: int) -> None:
        super().__init__(f"this {order}-gram is listed twice")
        self.order, self.row = order, row


def from_listings(listings: Sequence[Listing]) -> NGramModel:
    """The model of one listing for each order. The first holds every word.

    Pruning may have left an n-gram without its prefix or suffix. Those are added, with the
    probability that backing off gave them, so no score changes.
    """
    listings, added = list(listings), 0
    levels: list[Level] = []
    links: list[np.ndarray] = []  # For each level, its n-grams' suffixes.
    backoffs = [np.array([-np.inf], np.float32)]
    while (n := len(levels)) < len(listings):
        ids, log_probs, own_backoffs = listings[n]
        contexts, suffixes = _locate(levels, links, ids)
        missing = ids[contexts < 0, :-1] if (contexts < 0).any() else ids[suffixes < 0, 1:]
        if len(missing):
            missing = np.unique(missing, axis=0)
            blanks = missing, np.full(len(missing), np.nan), np.zeros(len(missing))
            listings[n - 1] = Listing(
                *map(np.concatenate, zip(listings[n - 1], blanks, strict=True))
            )
            added += len(missing)
            del levels[-1], links[-1], backoffs[-1]
            continue
        if n:
            blank = np.isnan(log_probs)
            log_probs[blank] = backoffs[n][contexts[blank]] + levels[-1].log_probs[suffixes[blank]]
            own_backoffs = np.where(ids[:, -1] == EOS_ID, 0, own_backoffs)
        keys = pack(contexts, ids[:, -1])
        order = np.argsort(keys)
        keys = keys[order]
        if len(repeats := np.flatnonzero(keys[1:] == keys[:-1])):
            raise Repeated(n + 1, int(np.maximum(order[repeats], order[repeats + 1]).min()))
        links.append(suffixes[order])
        levels.append(Level(keys, log_probs[order].astype(np.float32), backoffs[n]))
        backoffs.append(own_backoffs[order].astype(np.float32))

    model = NGramModel(levels, _sums_to_one(levels, links))
    if added:
        model.notes.append(f"Missing lower-order n-grams ({added:,}) were added; no score changes.")
    if not model.normalised:
        model.notes.append("The model does not sum to 1, so it has scores but no perplexity.")
    return model


def _locate(levels: Sequence[Level], links: list[np.ndarray], ids: np.ndarray) -> np.ndarray:
    """The node of each n-gram's context and, if there is one, of its suffix: [2, N]."""
    if len(levels) < 2:
        return ids.T if levels else np.zeros((2, len(ids)), np.int32)

    def locate(some: np.ndarray) -> np.ndarray:
        contexts = some[:, 0]
        for level, words in zip(levels[1:], some.T[1:-1], strict=True):
            contexts = level.find(contexts, words)
        shorter = np.append(links[-1], np.int32(-1))[contexts]
        return np.array([contexts, levels[-1].find(shorter, some[:, -1])], np.int32)

    return np.hstack(threads.parallel(locate, np.array_split(ids, threads.WORKERS)))


def _sums_to_one(levels: Sequence[Level], links: list[np.ndarray]) -> bool:
    """If the order below sums to 1, a context's total is its surpluses plus its back-off."""
    for level, surplus in zip(levels, surpluses(levels, links), strict=True):
        backoffs = np.exp(level.backoffs, dtype=np.float64)
        totals = np.bincount(unpack(level.keys)[0], surplus, len(backoffs)) + backoffs
        if not np.all(np.abs(totals - 1) < _TOLERANCE * np.maximum(backoffs, 1)):
            return False
    return True
