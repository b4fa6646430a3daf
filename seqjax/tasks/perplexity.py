"""The one exact evaluator of language models."""

import itertools
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqjax.data.corpus import Corpus
from seqjax.data.vocabulary import UNK_ID, ranks
from seqjax.models.ngram import NGramModel

BAND_EDGES = (0, 10, 100, 1000, 10_000, 100_000)
"""The frequency ranks at which bands start."""


class Scored(NamedTuple):
    """Each scored token's id, log-probability and log Z (where the head has one), in float64.

    A model that is not `normalised` gives scores in place of log-probabilities.
    """

    targets: np.ndarray
    log_prob: np.ndarray
    seconds: float
    log_z: np.ndarray | None = None
    streams: int | None = None
    normalised: bool = True


def score_ngrams(model: NGramModel, ids: np.ndarray) -> Scored:
    """Scores every token. Each line starts afresh."""
    start = time.perf_counter()
    log_prob = model.score(ids)
    return Scored(ids, log_prob, time.perf_counter() - start, normalised=model.normalised)


def perplexity(log_prob: np.ndarray) -> float:
    """exp(total loss / tokens)."""
    with np.errstate(over="ignore"):
        return float(np.exp(-log_prob.mean()))


def final_scores(corpus: Corpus, score: Callable[[np.ndarray], Scored]) -> dict[str, float]:
    """The metrics of the whole validation and test splits."""
    figures: dict[str, float] = {}
    for split in ("valid", "test"):
        scored = score(corpus.splits[split])
        metrics = summarise(scored, corpus.vocabulary.counts, corpus.characters.get(split))
        figures |= {f"{split}/{name}": value for name, value in metrics.items()}
    return figures


def summarise(scored: Scored, counts: np.ndarray, characters: int | None) -> dict[str, float]:
    """The metrics of a scored text. `counts` are those of the training text, or zeros."""
    loss = float(-scored.log_prob.mean())
    always = {
        "tokens": len(scored.targets),
        "unknown_rate": float(np.mean(scored.targets == UNK_ID)),
        "tokens_per_second": len(scored.targets) / scored.seconds,
    }
    if not scored.normalised:
        return {"log_score": -loss, **always}
    metrics = {"perplexity": perplexity(scored.log_prob), "loss": loss, **always}
    if characters:
        metrics["bits_per_character"] = loss * len(scored.targets) / math.log(2) / characters
    if scored.streams:
        metrics["streams"] = scored.streams
    if not counts.any():
        return metrics
    unigram = np.maximum(counts, 1) / np.maximum(counts, 1).sum()
    metrics["unigram_perplexity"] = perplexity(np.log(unigram)[scored.targets])
    ranks_N = ranks(counts)[scored.targets]
    edges = [*(edge for edge in BAND_EDGES if edge < len(counts)), len(counts)]
    for start, stop in itertools.pairwise(edges):
        inside = scored.log_prob[(start <= ranks_N) & (ranks_N < stop)]
        if len(inside):
            metrics[f"band/{start + 1}-{stop}/perplexity"] = perplexity(inside)
            metrics[f"band/{start + 1}-{stop}/tokens"] = len(inside)
    if scored.log_z is not None:
        metrics |= {
            "log_z/mean": float(scored.log_z.mean()),
            "log_z/std": float(scored.log_z.std()),
        }
        for percent in (5, 25, 50, 75, 95):
            metrics[f"log_z/p{percent}"] = float(np.percentile(scored.log_z, percent))
    return metrics
