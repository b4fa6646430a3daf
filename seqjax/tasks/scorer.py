"""The exact log-probability of each token of a text, under a neural language model."""

import time
from typing import Any

import jax
import numpy as np

from seqjax.data import scoring
from seqjax.data.batches import Batch
from seqjax.data.packing import widths_for
from seqjax.data.scoring import Window
from seqjax.models.language_model import LanguageModel
from seqjax.tasks.perplexity import Scored

SEQ_LEN, TOKENS = 64, 2048
LINE_SHAPE = (32, 16)


class Scorer:
    """Scores texts with one model. Each shape of batch is compiled once."""

    def __init__(self, module: LanguageModel, window: Window | None = None) -> None:
        self._module, self._window = module, window
        self._compiled: dict[Any, Any] = {}

    def __call__(self, params: Any, ids: np.ndarray, limit: int = 0) -> Scored:
        """Scores every token, or the start of every stream up to about `limit` tokens in all."""
        whole = not 0 < limit < len(ids)
        edges = np.array([0, len(ids)]) if self._window and whole else scoring.streams(len(ids))
        streams, segments = len(edges) - 1, np.column_stack([edges[:-1], edges[1:]])
        if not whole:
            most = -(-limit // (streams * SEQ_LEN)) * SEQ_LEN
            segments[:, 1] = np.minimum(edges[1:], edges[:-1] + most)
        batches = self._batches(ids, segments, (streams, SEQ_LEN))
        return self._run(params, ids, batches)._replace(streams=streams)

    def lines(self, params: Any, ids: np.ndarray, edges: np.ndarray) -> Scored:
        """Scores each of the texts between `edges` by itself."""
        return self._run(params, ids, self._batches(ids, np.column_stack([edges[:-1], edges[1:]])))

    def _batches(
        self, ids: np.ndarray, segments: np.ndarray, shape: tuple[int, int] = LINE_SHAPE
    ) -> scoring.Batches:
        if not (window := self._window):
            yield from scoring.carried(ids, segments, *shape)
            return
        # A text in which the window would never move needs a single row, of about its length.
        lengths, unmoved = np.diff(segments)[:, 0], window.end(0)
        sizes = np.minimum(widths_for(lengths, 32), unmoved)
        sizes[lengths > unmoved] = 0
        for size in np.unique(sizes).tolist():
            fitted = Window(size, size) if size else window
            rows = max(1, TOKENS // fitted.context)
            yield from scoring.sliding(ids, segments[sizes == size], rows, fitted)

    def _run(self, params: Any, ids: np.ndarray, batches: scoring.Batches) -> Scored:
        found, state, shape, start = [], None, None, time.perf_counter()
        for batch, positions in batches:
            if shape != (shape := (batch.inputs.shape, batch.targets.shape)):
                state = self._module.apply({}, len(batch.inputs), method="initial_state")
            if shape not in self._compiled:
                before = time.perf_counter()
                self._compiled[shape] = jax.jit(self._score).lower(params, batch, state).compile()
                start += time.perf_counter() - before
            score, state = self._compiled[shape](params, batch, state)
            found.append((positions, score, batch.weights > 0))
        kept = [jax.tree.map(lambda x, at=real: np.asarray(x)[at], rest) for *rest, real in found]
        seconds = time.perf_counter() - start
        positions, score = jax.tree.map(lambda *parts: np.concatenate(parts), *kept)
        order = np.argsort(positions)
        log_prob, log_z = jax.tree.map(lambda x: x[order].astype(np.float64), score)
        return Scored(ids[positions[order]], log_prob, seconds, log_z)

    def _score(self, params: Any, batch: Batch, state: Any) -> Any:
        with jax.default_matmul_precision("highest"):  # Accelerators would round the products.
            return self._module.apply({"params": params}, batch, state, method="score")
