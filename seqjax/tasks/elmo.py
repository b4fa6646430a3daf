"""Pretraining ELMo."""

import math
from typing import Any

import numpy as np

from seqjax import schema
from seqjax.data import batches
from seqjax.data.corpus import Corpus
from seqjax.data.packing import SCORED_TOKENS
from seqjax.data.vocabulary import Vocabulary
from seqjax.data.word_paths import WordPaths
from seqjax.folder import RunFolder
from seqjax.models.elmo import ELMo
from seqjax.tasks.base import Task, prefixed
from seqjax.tasks.inference import exactly
from seqjax.tasks.language_modelling import text_batcher
from seqjax.tasks.makers import head_maker
from seqjax.tasks.perplexity import Scored, perplexity, summarise


class BothWaysScorer:
    """Scores each token from both sides, in consecutive windows of `train.seq_len`."""

    def __init__(
        self, config: schema.Config, vocabulary: Vocabulary, paths: WordPaths | None
    ) -> None:
        model, self._counts, self._length = config.model, vocabulary.counts, config.train.seq_len
        head = head_maker(config.head, vocabulary.counts, model.hidden_size, paths)
        self.module = ELMo(
            (len(vocabulary), model.hidden_size), model.num_layers, head, bool(model.tie_weights)
        )
        self._score = exactly(self.module, "score")

    def __call__(self, params: Any, ids: np.ndarray) -> dict[str, float]:
        size, found = math.ceil(SCORED_TOKENS / self._length) * self._length, []
        for first in range(0, len(ids), size):
            positions_BT = first + np.arange(size).reshape(-1, self._length)
            found.append(self._score(params, batches.gather(ids, positions_BT, 0, len(ids), True)))
        forward, backward = np.concatenate(found, 1, dtype=np.float64).reshape(2, -1)[:, : len(ids)]
        both = summarise(Scored(ids, (forward + backward) / 2, 1.0), self._counts, None)
        return {
            name: both[name]
            for name in ("perplexity", "loss", "tokens", "unknown_rate", "unigram_perplexity")
        } | {
            "forward_perplexity": perplexity(forward),
            "backward_perplexity": perplexity(backward),
        }


class ElmoPretraining(Task):
    def __init__(self, config: schema.Config, data: Corpus, paths: WordPaths | None) -> None:
        super().__init__(config, data, paths)
        self._scorer = BothWaysScorer(config, data.vocabulary, paths)
        self.module, self.batcher = self._scorer.module, text_batcher(config, data)

    def validate(self, params: Any) -> dict[str, float]:
        scores = self._scorer(
            params, self.data.splits["valid"][: self.config.train.eval_tokens or None]
        )
        return prefixed("valid", {name: scores[name] for name in ("loss", "perplexity")})

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        valid, test = (self._scorer(params, self.data.splits[split]) for split in ("valid", "test"))
        return prefixed("valid", valid) | prefixed("test", test)
