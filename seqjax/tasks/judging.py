"""Labels as numbers and as names, and their scores."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqjax.data.labelled import Example, Scheme
from seqjax.data.vocabulary import numbered
from seqjax.metrics.labels import confusion, label_scores, marks_spans, span_scores

Inputs = Sequence[Sequence[str]]


def number(scheme: Scheme, examples: Sequence[Example]) -> tuple[np.ndarray, list[str]]:
    """All the labels as numbers, and their names: the scheme's, then any that it lacks."""
    return numbered(itertools.chain.from_iterable(x.labels for x in examples), scheme.labels)


def named(scheme: Scheme, predicted_N: np.ndarray, inputs: Inputs) -> list[list[str]]:
    """The labels of each input."""
    names = (scheme.labels[n] for n in predicted_N.tolist())
    return [list(itertools.islice(names, len(words) if scheme.tagging else 1)) for words in inputs]


def judge(
    scheme: Scheme, examples: Sequence[Example], predicted_N: np.ndarray
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The scores of predicted labels, and the confusion matrix."""
    true_N, names = number(scheme, examples)
    counts = confusion(true_N, predicted_N, len(names))
    scores = label_scores(counts) | {"examples": len(examples)}
    if scheme.tagging:
        scores["tokens"] = len(true_N)
    if scheme.tagging and marks_spans(scheme.labels):
        inputs, true = zip(*examples, strict=True)
        scores |= span_scores(true, named(scheme, predicted_N, inputs))
    return scores, {"labels": names, "counts": counts.tolist()}
