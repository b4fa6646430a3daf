"""A run of a neural language model."""

import functools
from typing import Any

import numpy as np

from seqjax.folder import RunFolder
from seqjax.tasks.generation import Generator
from seqjax.tasks.language_modelling import build_model, generator_for, window_of
from seqjax.tasks.perplexity import Scored
from seqjax.tasks.scorer import Scorer
from seqjax.trained.base import Trained
from seqjax.trained.text_model import TextModel


class TrainedModel(TextModel, Trained):
    """`stride`, if given, replaces a Transformer's `eval.stride`."""

    def __init__(self, folder: RunFolder, stride: int | None = None) -> None:
        super().__init__(folder)
        self.module = build_model(self.config, self.vocabulary, folder.word_paths())
        self._window = window_of(self.config, stride)
        self._scorer = Scorer(self.module, self._window)

    def score_ids(self, ids: np.ndarray, edges: np.ndarray | None = None) -> Scored:
        if edges is None:
            return self._scorer(self.params, ids)
        return self._scorer.lines(self.params, ids, edges)

    def continue_ids(self, prompts: list[np.ndarray], *options: Any) -> list[np.ndarray]:
        return self._generator(self.params, prompts, *options)

    @functools.cached_property
    def _generator(self) -> Generator:
        return generator_for(self.module, self._window)
