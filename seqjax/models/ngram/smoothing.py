"""From counts to probabilities.

Each smoothing takes some of each count, may add a prior mass to each context, and spreads both as
the order below does. Under the first order lies the uniform distribution:

    p(w | h) = (c(hw) - taken(hw) + (Σ taken(h·) + prior) · p(w | h[1:])) / (Σ c(h·) + prior)
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from seqjax import threads
from seqjax.data.vocabulary import EOS_ID
from seqjax.errors import InputError
from seqjax.models.ngram.counting import Counts, count_ngrams, zipf_curve
from seqjax.models.ngram.model import NGramModel, checked_ids
from seqjax.models.ngram.trie import Level, pack, walk

SMOOTHINGS = ("kneser_ney", "add_k", "stupid_backoff", "interpolation")

_ZIPF_ORDERS = 3
_FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
_STUPID_FACTOR = 0.4
_EM_STEPS, _EM_TOLERANCE, _MAX_WEIGHT = 200, 1e-5, 1 - 1e-4

_Take = Callable[[np.ndarray], np.ndarray]
_TOKEN_BYTES, _NGRAM_BYTES = 28, 40


def estimate(
    ids: np.ndarray,
    num_words: int,
    order: int,
    smoothing: str = "kneser_ney",
    *,
    add_k: float = 1.0,
    valid_ids: np.ndarray | None = None,
    memory: float = math.inf,
) -> NGramModel:
    """An n-gram model of a text.

    Args:
      ids: the text, with `EOS_ID` after each line.
      num_words: the size of the vocabulary. Every word gets a probability, seen or not.
      order: the length of the longest n-grams.
      smoothing: one of `SMOOTHINGS`.
      add_k: what `add_k` adds to each count.
      valid_ids: the text on which `interpolation` fits its weights.
      memory: the bytes that there are. A model that would need more is refused as it is counted.
    """
    if smoothing not in SMOOTHINGS:
        raise InputError(f"there is no smoothing {smoothing!r}; there are {', '.join(SMOOTHINGS)}")
    if order < 1:
        raise InputError(f"the order of an n-gram model is at least 1, not {order}")
    if smoothing == "add_k" and not 0 < add_k < math.inf:
        raise InputError(f"add_k must be above 0, not {add_k}")
    valid = checked_ids(np.zeros(0, np.int32) if valid_ids is None else valid_ids, num_words)
    if smoothing == "interpolation" and not len(valid):
        raise InputError("interpolation needs validation text to fit its weights on")

    orders: list[Counts] = []
    counted = count_ngrams(checked_ids(ids, num_words), num_words, max(order, _ZIPF_ORDERS))
    for n in range(1, max(order, _ZIPF_ORDERS) + 1):
        # The next order is much like the last.
        sizes = [len(ngrams.keys) for ngrams in orders + orders[-1:]]
        if _TOKEN_BYTES * len(ids) + _NGRAM_BYTES * sum(sizes) > memory:
            raise InputError(
                f"the {n}-grams of {len(ids):,} tokens do not fit in {memory / 1e9:.1f} GB of "
                "memory; lower model.order, or use less text"
            )
        orders.append(next(counted))
    del counted
    zipf = threads.parallel(zipf_curve, [ngrams.counts for ngrams in orders[:_ZIPF_ORDERS]])
    del orders[order:]
    if smoothing == "kneser_ney":
        model = _kneser_ney(orders)
    elif smoothing == "add_k":
        model = _add_k(orders, add_k)
    elif smoothing == "stupid_backoff":
        model = _stupid_backoff(orders)
    else:
        model = _interpolation(orders, valid)
    model.zipf = zipf
    if empty := [n for n, ngrams in enumerate(orders, 1) if not len(ngrams.keys)]:
        model.notes.append(f"No line is long enough to hold a {empty[0]}-gram.")
    return model


def _kneser_ney(orders: list[Counts]) -> NGramModel:
    """Interpolated modified Kneser-Ney (Chen and Goodman 1998), as KenLM's lmplz estimates it."""
    threads.parallel(_count_left_neighbours, orders[-2::-1], orders[:0:-1])
    estimated = threads.parallel(_discounts, [ngrams.counts for ngrams in orders])
    discounts = [found or _FALLBACK_DISCOUNTS for found in estimated]
    takes = [functools.partial(np.take, np.array([0, *d]), mode="clip") for d in discounts]
    model = NGramModel(_smooth(orders, takes))
    for n, found in enumerate(discounts, 1):
        for count, discount in zip(("1", "2", "3+"), found, strict=True):
            model.fitted[f"discount/{n}gram/{count}"] = discount
    if failed := [str(n) for n, x in enumerate(orders, 1) if len(x.keys) and not estimated[n - 1]]:
        model.notes.append(
            f"The discounts cannot be estimated for order {', '.join(failed)}, as happens with a "
            "small or repetitive text or a small vocabulary, so 0.5, 1 and 1.5 were used."
        )
    return model


def _count_left_neighbours(ngrams: Counts, longer: Counts) -> None:
    """Replaces each count by the number of words seen before the n-gram, unless it opens a line."""
    neighbours = np.bincount(longer.suffixes, minlength=len(ngrams.keys))
    ngrams.counts[ngrams.line_starts :] = neighbours[ngrams.line_starts :]


def _discounts(counts: np.ndarray) -> tuple[float, ...] | None:
    """For counts of 1, 2, and 3 or more; None if the counts of counts give no valid ones."""
    seen = {k: int(np.count_nonzero(counts == k)) for k in (1, 2, 3, 4)}
    if not (seen[1] and seen[2] and seen[3]):
        return None
    y = seen[1] / (seen[1] + 2 * seen[2])
    discounts = tuple(k - (k + 1) * y * seen[k + 1] / seen[k] for k in (1, 2, 3))
    return discounts if min(discounts) > 0 else None


def _add_k(orders: list[Counts], k: float) -> NGramModel:
    """(c(hw) + k) / (c(h) + kV), for the longest context that the line has."""
    for ngrams in orders[:-1]:
        ngrams.counts[ngrams.line_starts :] = 0
    return NGramModel(_smooth(orders, [np.zeros_like] * len(orders), k * len(orders[0].keys)))


def _stupid_backoff(orders: list[Counts]) -> NGramModel:
    """The relative frequency of the longest match, times 0.4 for each word dropped (Brants 2007).

    A line starts with as many `<s>` as fill the context. The factor then depends on the match
    alone, and is stored with it, since an absent context could hold no back-off.
    """
    unseen = np.count_nonzero(orders[0].counts == 0)
    np.maximum(orders[0].counts, 1, out=orders[0].counts)
    levels = _relative_frequencies(orders)
    for n, (level, ngrams) in enumerate(zip(levels, orders, strict=True), 1):
        level.log_probs[ngrams.line_starts :] += (len(orders) - n) * math.log(_STUPID_FACTOR)
    for level in levels[1:]:
        level.backoffs[:] = 0
    notes = ["Stupid backoff does not sum to 1, so it has scores but no perplexity."]
    if unseen:
        notes.append(f"Words that are not in the training text ({unseen:,}) were counted once.")
    return NGramModel(levels, normalised=False, notes=notes)


def _interpolation(orders: list[Counts], valid_ids: np.ndarray) -> NGramModel:
    """λ · c(hw) / c(h) + (1 - λ) · p(w | h[1:]), with a λ for each order, and 0 if h is unseen."""
    levels, text = _relative_frequencies(orders), np.insert(valid_ids, 0, EOS_ID)
    frequencies, seen = [], []
    for level, (contexts, nodes) in zip(levels, walk(levels, text), strict=True):
        frequencies.append(np.exp(level.score(contexts, nodes, np.full(len(text), -np.inf)))[1:])
        seen.append(np.isinf(level.backoff(contexts))[1:])
    del levels
    weights = _fit_weights(np.array(frequencies), np.array(seen), len(orders[0].keys))
    model = NGramModel(_smooth(orders, [functools.partial(np.multiply, 1 - w) for w in weights]))
    for n, weight in enumerate(weights.tolist(), 1):
        model.fitted[f"weight/{n}gram"] = weight
        if len(orders[n - 1].keys) and not seen[n - 1].any():
            model.notes.append(
                f"The validation text has no known {n}-gram context, so that weight stays at 0.5."
            )
    return model


def _fit_weights(frequencies_NT: np.ndarray, seen_NT: np.ndarray, num_words: int) -> np.ndarray:
    """EM: λ is the expected share, of the tokens that reach an order, that the order explains."""
    weights = np.full(len(seen_NT), 0.5)
    for _ in range(_EM_STEPS):
        passed_NT = 1 - weights[:, None] * seen_NT
        probs = [np.full(seen_NT.shape[1], 1 / num_words)]
        for weight, frequencies, passed in zip(weights, frequencies_NT, passed_NT, strict=True):
            probs.append(weight * frequencies + passed * probs[-1])
        scale, previous = 1 / probs[-1], weights.copy()
        for n in reversed(range(len(weights))):
            if reached := np.sum(scale * probs[n + 1] * seen_NT[n]):
                explained = weights[n] * np.sum(scale * frequencies_NT[n])
                weights[n] = min(explained / reached, _MAX_WEIGHT)
            scale *= passed_NT[n]
        if np.abs(weights - previous).max() < _EM_TOLERANCE:
            break
    return weights


def _relative_frequencies(orders: list[Counts]) -> list[Level]:
    """No smoothing: a context that was seen has a log back-off of -inf."""
    return _smooth(orders, [np.zeros_like] * len(orders))


def _smooth(orders: list[Counts], takes: Sequence[_Take], prior: float = 0.0) -> list[Level]:
    """The module's formula, order by order."""
    levels, lower = [], np.array([-math.log(len(orders[0].keys))], np.float32)
    for ngrams, take in zip(orders, takes, strict=True):
        keys = ngrams.keys
        level = Level(keys, np.empty(len(keys), np.float32), np.zeros(len(lower), np.float32))
        cuts = np.unique(np.searchsorted(keys, pack(keys[:: threads.BLOCK] >> 32, 0)))
        blocks = map(slice, cuts, [*cuts[1:], len(keys)])
        threads.parallel(functools.partial(_fill, level, ngrams, lower, take, prior), blocks)
        levels.append(level)
        lower = level.log_probs
    levels[0].backoffs[:] = -np.inf
    return levels


def _fill(
    level: Level, ngrams: Counts, lower: np.ndarray, take: _Take, prior: float, block: slice
) -> None:
    """Writes the probabilities and back-offs of a block, which holds whole contexts."""
    contexts, counts = ngrams.keys[block] >> 32, ngrams.counts[block]
    first = contexts[0]
    contexts -= first
    taken = take(counts)
    totals, spread = np.bincount(contexts, counts) + prior, np.bincount(contexts, taken) + prior
    probs = spread.take(contexts) * np.exp(lower.take(ngrams.suffixes[block]))
    probs += counts - taken
    probs /= totals.take(contexts)
    backoffs = np.divide(spread, totals, out=np.ones(len(totals)), where=totals > 0)
    with np.errstate(divide="ignore"):
        level.log_probs[block] = np.log(probs)
        level.backoffs[first : first + len(totals)] = np.log(backoffs)
