"""A weighted mean of language models' probabilities."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from seqjax.data.corpus import encode
from seqjax.errors import InputError
from seqjax.tasks.perplexity import Scored
from seqjax.trained.opening import Source
from seqjax.trained.text_model import TextModel

_ROUNDS, _TOLERANCE = 1000, 1e-7


class Mixture(TextModel):
    """Its `weights` are those that make the text `fit` likeliest."""

    def __init__(self, models: Sequence[TextModel], fit: Source) -> None:
        self.models = models
        self.tokenizer, self.vocabulary = models[0].tokenizer, models[0].vocabulary
        for number, model in enumerate(models[1:], 2):
            if model.tokenizer != self.tokenizer:
                raise InputError(f"model {number} has another tokenizer than the first")
            if odd := model.vocabulary.ids.keys() ^ self.vocabulary.ids.keys():
                raise InputError(
                    f"a mixture needs one vocabulary, but model {number} and the first differ in "
                    f"{len(odd):,} words, such as {min(odd)!r}"
                )
        self._ids = [model.vocabulary.encode(self.vocabulary.words) for model in models]
        ids, _ = encode(os.fspath(fit), self.tokenizer, self.vocabulary)
        self.weights = fit_weights(np.stack([scored.log_prob for scored in self._each(ids, None)]))

    def evaluate(self, source: Source) -> dict[str, Any]:
        return super().evaluate(source) | {"weights": self.weights.tolist()}

    def score_ids(self, ids: np.ndarray, edges: np.ndarray | None = None) -> Scored:
        each = self._each(ids, edges)
        log_prob = logsumexp([scored.log_prob for scored in each], 0, self.weights[:, None])
        return Scored(ids, log_prob, sum(scored.seconds for scored in each))

    def _each(self, ids: np.ndarray, edges: np.ndarray | None) -> list[Scored]:
        each = [m.score_ids(own[ids], edges) for m, own in zip(self.models, self._ids, strict=True)]
        if not all(scored.normalised for scored in each):
            raise InputError("a model that does not sum to 1, as stupid backoff, cannot be mixed")
        return each


def fit_weights(log_probs_MT: np.ndarray) -> np.ndarray:
    """By EM: a model's weight is the share of the tokens that it is expected to explain."""
    odds_MT, weights_M = softmax(log_probs_MT, 0), np.full(len(log_probs_MT), 1 / len(log_probs_MT))
    for _ in range(_ROUNDS):
        earlier_M, weights_M = weights_M, weights_M * (odds_MT / (weights_M @ odds_MT)).mean(1)
        if np.abs(weights_M - earlier_M).max() < _TOLERANCE:
            break
    return weights_M
