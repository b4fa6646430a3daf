"""Corpus BLEU and chrF, through sacrebleu, and the share of exact outputs."""

from collections.abc import Sequence
from typing import Any

import regex

_HAN = regex.compile(r"\p{Han}")


def translation_scores(
    outputs: Sequence[str], references: Sequence[str], lowercase: bool
) -> dict[str, Any]:
    """`bleu` and `chrf`, from 0 to 100 and each with its signature, and `accuracy`."""
    from sacrebleu.metrics import BLEU, CHRF

    text = "".join(references)
    chinese = len(_HAN.findall(text)) > len(text) / 3  # Its words have no spaces between them.
    metrics = {
        "bleu": BLEU(lowercase, force=True, tokenize="zh" if chinese else "13a"),
        "chrf": CHRF(lowercase=lowercase),
    }
    scores: dict[str, Any] = {}
    for name, metric in metrics.items():
        scores[name] = metric.corpus_score(list(outputs), [list(references)]).score
        scores[f"{name}_signature"] = str(metric.get_signature())
    plain = str.lower if lowercase else str
    exact = [plain(a).split() == plain(b).split() for a, b in zip(outputs, references, strict=True)]
    return scores | {"accuracy": sum(exact) / len(exact)}
