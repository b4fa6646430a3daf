"""Language models that are counted, not trained."""

import logging
import time
from typing import Any

from seqjax import machine
from seqjax.folder import RunFolder
from seqjax.formats.stored_ngrams import store_ngrams
from seqjax.models.ngram import estimate
from seqjax.tasks.base import Task, prefixed
from seqjax.tasks.perplexity import final_scores, score_ngrams

log = logging.getLogger(__name__)


class Counting(Task):
    """An n-gram model. It has no steps, so `finish` does all the work."""

    trains = False

    def finish(self, params: None, folder: RunFolder) -> dict[str, Any]:
        corpus, config, start = self.data, self.config.model, time.perf_counter()
        ids, size = corpus.splits["train"], len(corpus.vocabulary)
        options: dict[str, Any] = {"add_k": config.add_k, "valid_ids": corpus.splits["valid"]}
        options["memory"] = machine.memory()
        model = estimate(ids, size, config.order, config.smoothing, **options)
        seconds = time.perf_counter() - start
        store_ngrams(model, folder.ngrams)
        for note in model.notes:
            log.warning("%s", note)
        costs = {"tokens": len(ids), "seconds": seconds, "tokens_per_second": len(ids) / seconds}
        return (
            final_scores(corpus, lambda ids: score_ngrams(model, ids))
            | prefixed("train", costs)
            | prefixed("model", model.figures)
            | ({"notes": " ".join(model.notes)} if model.notes else {})
        )
