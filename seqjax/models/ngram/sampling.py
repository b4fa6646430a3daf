"""Drawing words from a back-off model, at a cost that hardly grows with the vocabulary."""

from collections.abc import Sequence

import numpy as np

from seqjax.models.ngram.trie import Level, search, surpluses, unpack

_ROUNDING = 1e-5


class Sampler:
    """Treats the model as a mixture: picks an order, then an n-gram by its surplus.

    That is all for an interpolated model. In others, such as Katz's, an n-gram can be less likely
    than backing off would make it. Its word is then rejected often enough to make up for that.
    """

    def __init__(self, levels: Sequence[Level]) -> None:
        self.levels = levels
        self.edges = [np.append(0, np.cumsum(np.maximum(s, 0))) for s in surpluses(levels)]

    def __call__(
        self, contexts_ON: np.ndarray, num_samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ids and log-probabilities, [N, K], given the node of each context at each order."""
        shape = contexts_ON.shape[1], num_samples
        spans = [level.children(c) for level, c in zip(self.levels, contexts_ON, strict=True)]
        bounds_ON = np.zeros(contexts_ON.shape)
        for n, (level, (starts, stops)) in enumerate(zip(self.levels, spans, strict=True)):
            bounds_ON[:n] *= np.exp(level.backoff(contexts_ON[n]))
            bounds_ON[n] = self.edges[n][stops] - self.edges[n][starts]
        bounds_ON = np.cumsum(bounds_ON, axis=0)

        pending = np.arange(shape[0] * num_samples)
        ids, log_probs = np.empty(len(pending), np.int32), np.empty(len(pending))
        while len(pending):
            rows = pending // num_samples
            bounds = bounds_ON.take(rows, axis=1)
            orders = np.sum(bounds[:-1] <= rng.random(len(rows)) * bounds[-1], axis=0)
            words = np.empty(len(rows), np.int64)
            for n, (starts, stops) in enumerate(spans):
                (chosen,) = np.nonzero(orders == n)
                words[chosen] = self._draw(n, starts[rows[chosen]], stops[rows[chosen]], rng)
            ids[pending] = words
            log_probs[pending], kept = self._score(contexts_ON.take(rows, axis=1), words, orders)
            pending = pending[rng.random(len(rows)) >= np.exp(kept)]
        return ids.reshape(shape), log_probs.reshape(shape)

    def _draw(
        self, n: int, starts: np.ndarray, stops: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        edges = self.edges[n]
        low = edges[starts]
        nodes = search(edges, low + rng.random(len(low)) * (edges[stops] - low))
        return unpack(self.levels[n].keys[np.minimum(nodes, stops - 1)])[1]

    def _score(
        self, contexts: np.ndarray, words: np.ndarray, orders: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each word's log-probability, and the log of the chance with which to keep it."""
        nodes, kept = words, np.zeros(len(words))
        scores = self.levels[0].log_probs[words].astype(np.float64)
        for n, level in enumerate(self.levels[1:], 1):
            nodes = level.find(np.where(nodes >= 0, contexts[n], -1), words)
            backed_off = scores + level.backoff(contexts[n])
            scores = level.score(contexts[n], nodes, scores)
            kept += np.minimum(scores - backed_off + _ROUNDING, 0) * (orders < n)
        return scores, kept
