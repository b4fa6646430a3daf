"""Pretraining BERT."""

import math
from typing import Any

import jax
import numpy as np

from seqjax import schema
from seqjax.data.corpus import Corpus
from seqjax.data.documents import Documents, has_both_kinds, load_sentences
from seqjax.data.masking import MaskedBatcher, ordinary
from seqjax.data.vocabulary import Vocabulary
from seqjax.data.word_paths import WordPaths
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.models.masked import MaskedModel
from seqjax.tasks.base import Task, prefixed
from seqjax.tasks.inference import each, exactly
from seqjax.tasks.labelling import encoder_maker
from seqjax.tasks.makers import head_maker
from seqjax.tasks.perplexity import perplexity

_ROWS, _LEAST_BATCHES = 32, 4


class MaskedScorer:
    """Scores a text on rows and masks that depend on nothing but the text and `train.seq_len`."""

    def __init__(
        self, config: schema.Config, vocabulary: Vocabulary, paths: WordPaths | None
    ) -> None:
        self.config, self.vocabulary, model = config, vocabulary, config.model
        self.module = MaskedModel(
            embedding_shape=(len(vocabulary), model.hidden_size),
            make_body=encoder_maker(model),
            make_head=head_maker(config.head, vocabulary.counts, model.hidden_size, paths),
            tie_weights=bool(model.tie_weights),
            predicts_next=model.next_sentence,
        )
        self._score = exactly(self.module, "score")

    def batcher(self, name: str, own: Documents, others: Documents, rows: int) -> MaskedBatcher:
        """Refuses a text that cannot give both kinds of pair."""
        pairs = self.config.model.next_sentence
        if pairs and not (len(own.followers) and has_both_kinds(others)):
            lack = "no document with two sentences"
            if len(own.followers):
                lack = "a single document of several sentences"
            raise InputError(
                f"{name} has {lack}, so it cannot give both kinds of sentence pair. Put a blank "
                "line between documents and none within them, or train with "
                "model.next_sentence=false"
            )
        return MaskedBatcher(own, others, self.vocabulary, rows, self.config.train.seq_len, pairs)

    def __call__(
        self, params: Any, name: str, own: Documents, others: Documents, limit: int = 0
    ) -> dict[str, float]:
        batcher = self.batcher(name, own, others, _ROWS)
        most = math.ceil(limit / (_ROWS * batcher.seq_len)) or batcher.steps_per_epoch
        steps = range(max(min(most, batcher.steps_per_epoch), _LEAST_BATCHES))
        batches = [batcher.draw(np.random.default_rng([step])) for step in steps]
        scored = each(lambda batch: self._score(params, batch), batches)
        batch, (words_BE, pairs_B) = jax.tree.map(lambda *x: np.concatenate(x), *scored)
        if not (picked := batch.weights > 0).any():
            raise InputError(f"{name} has too few known words to mask")
        log_prob = np.asarray(words_BE[picked], np.float64)
        counts = np.maximum(self.vocabulary.counts, 1) * ordinary(self.vocabulary)
        unigram = np.log(counts[batch.targets[picked]] / counts.sum())
        figures = {
            "loss": float(-log_prob.mean()),
            "perplexity": perplexity(log_prob),
            "unigram_loss": float(-unigram.mean()),
            "unigram_perplexity": perplexity(unigram),
            "tokens": len(log_prob),
        }
        right = {
            "next_sentence_accuracy": float(np.mean(pairs_B > math.log(0.5))),
            "sentence_pairs": len(pairs_B),
        }
        return figures | (right if batcher.pairs else {})


class MaskedPretraining(Task):
    """Masked words with any head, and next-sentence prediction."""

    load = staticmethod(load_sentences)

    def __init__(self, config: schema.Config, data: Corpus, paths: WordPaths | None) -> None:
        super().__init__(config, data, paths)
        self._scorer = MaskedScorer(config, data.vocabulary, paths)
        self._documents = {split: Documents(ids) for split, ids in data.splits.items()}
        self.module, train = self._scorer.module, self._documents["train"]
        self.batcher = self._scorer.batcher(config.data.train, train, train, self.batch_size)
        for split in ("valid", "test"):
            self._scorer.batcher(*self._split(split), _ROWS)

    def validate(self, params: Any) -> dict[str, float]:
        scores = self._scorer(params, *self._split("valid"), self.config.train.eval_tokens)
        watched = ("loss", "perplexity", "next_sentence_accuracy")
        return prefixed("valid", {name: scores[name] for name in watched if name in scores})

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        scores = (
            prefixed(split, self._scorer(params, *self._split(split)))
            for split in ("valid", "test")
        )
        return {key: value for some in scores for key, value in some.items()}

    def _split(self, split: str) -> tuple[str, Documents, Documents]:
        data = self.config.data
        name = getattr(data, split) or f"the {split} part of {data.train}"
        return name, self._documents[split], self._documents["train"]
