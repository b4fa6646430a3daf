"""Accuracy, F1, Matthews correlation and span F1. Labels are given by their numbers."""

from collections.abc import Sequence

import numpy as np
import regex

_SPAN_TAG = regex.compile(r"O|[BIESLU]([-_].+)?")


def confusion(true_N: np.ndarray, predicted_N: np.ndarray, size: int) -> np.ndarray:
    """Counts, with a row for each true label and a column for each predicted one."""
    return np.bincount(true_N * size + predicted_N, minlength=size * size).reshape(size, size)


def label_scores(counts: np.ndarray) -> dict[str, float]:
    """From a confusion matrix. With two labels `f1` is that of the second, and else `macro_f1`."""
    right, true, predicted = (
        x.astype(float) for x in (counts.diagonal(), counts.sum(1), counts.sum(0))
    )
    total, each = true.sum(), 2 * right / np.maximum(true + predicted, 1)
    macro = each[true + predicted > 0].mean()
    spread = np.sqrt((total**2 - true @ true) * (total**2 - predicted @ predicted))
    return {
        "accuracy": float(right.sum() / total),
        "f1": float(each[1] if len(each) == 2 else macro),
        "macro_f1": float(macro),
        "matthews": float((right.sum() * total - true @ predicted) / spread) if spread else 0.0,
    }


def marks_spans(tags: Sequence[str]) -> bool:
    """Whether the tags follow BIO, IOB1, BIOES or BILOU."""
    return all(map(_SPAN_TAG.fullmatch, tags))


def spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """Each span's start, end and kind. As in CoNLL's scorer, a stray I- starts a span."""
    found, start, kind = set(), 0, None
    for at, tag in enumerate([*tags, "O"]):
        if kind is not None and (tag[0] in "OBSU" or tag[2:] != kind or tags[at - 1][0] in "ESLU"):
            found.add((start, at, kind))
            kind = None
        if kind is None and tag != "O":
            start, kind = at, tag[2:]
    return found


def span_scores(
    true: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]
) -> dict[str, float]:
    """A span counts if its ends and its kind are right."""
    wanted, found = (
        {(n, *span) for n, tags in enumerate(side) for span in spans(tags)}
        for side in (true, predicted)
    )
    right = len(wanted & found)
    return {
        "f1": 2 * right / max(len(wanted) + len(found), 1),
        "precision": right / max(len(found), 1),
        "recall": right / max(len(wanted), 1),
        "spans": len(wanted),
    }
