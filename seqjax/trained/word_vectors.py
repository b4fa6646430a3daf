"""A run of skip-gram, CBOW, fastText or GloVe."""

import functools
import os
from typing import Any

from seqjax import schema
from seqjax.data.corpus import encode
from seqjax.formats.stored_vectors import stored_vectors
from seqjax.trained.base import Trained
from seqjax.trained.opening import Source
from seqjax.vectors.space import WordVectors


class TrainedVectors(Trained):
    """Word vectors, and the model that made them."""

    @functools.cached_property
    def vectors(self) -> WordVectors:
        if self.folder.vectors_file.exists():
            return stored_vectors(self.folder)
        return self._learner.vectors(self.params)

    @property
    def module(self) -> Any:
        return self._learner.module

    def evaluate(self, source: Source) -> dict[str, float]:
        if self.config.model.name not in schema.PREDICTORS:
            return super().evaluate(source)
        ids, _ = encode(os.fspath(source), self.tokenizer, self.vocabulary)
        return self._learner.score(self.params, ids)

    def export(self, path: Source, format: str | None = None) -> None:
        self.vectors.save(path, format)

    @functools.cached_property
    def _learner(self) -> Any:
        from seqjax.tasks.word_vectors import Factoriser, Predictor

        if self.config.model.name not in schema.PREDICTORS:
            return Factoriser(self.config, self.vocabulary)
        return Predictor(self.config, self.vocabulary, self.folder.word_paths())
