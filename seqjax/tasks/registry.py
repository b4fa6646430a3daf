"""From configs to their tasks."""

import dataclasses
import functools
from typing import Any

from seqjax import schema
from seqjax.allocator import no_collection
from seqjax.data.word_paths import read_word_paths
from seqjax.origins import open_origin, origin_name
from seqjax.tasks.base import Task


def task_class(model: str) -> type[Task]:
    """The task of a `model.name`. Only its own module is imported, which saves up to a second."""
    if model in schema.NEURAL_MODELS:
        from seqjax.tasks.language_modelling import LanguageModelling

        return LanguageModelling
    if model == "ngram":
        from seqjax.tasks.counting import Counting

        return Counting
    if model in schema.VECTOR_MODELS:
        from seqjax.tasks.word_vectors import Cooccurrence, Prediction

        return Cooccurrence if model == "glove" else Prediction
    if model in schema.TRANSLATORS:
        from seqjax.tasks.translation import Translation

        return Translation
    if model in schema.PRETRAINERS:
        from seqjax.tasks.elmo import ElmoPretraining
        from seqjax.tasks.masked import MaskedPretraining

        return ElmoPretraining if model == "elmo" else MaskedPretraining
    if model in schema.REGRESSORS:
        from seqjax.tasks.regression import Forecasting, KernelFitting

        return Forecasting if model == "forecast" else KernelFitting
    if model == "tag_hmm":
        from seqjax.tasks.hmm import CountedTagging

        return CountedTagging
    from seqjax.tasks.classification import Classification, Tagging, TextClassification

    return {"classify_rnn": TextClassification, "tag_rnn": Tagging}.get(model, Classification)


class Tasks:
    """The tasks of one launch. Runs that can share data or a compiled program get the same."""

    def __init__(self) -> None:
        self._data = functools.cache(lambda load, *arguments: load(*arguments))
        self._paths, self._origin = functools.cache(read_word_paths), functools.cache(open_origin)
        self._tasks: dict[Any, Task] = {}

    @no_collection()
    def __call__(self, config: schema.Config) -> Task:
        data, head, train, name = config.data, config.head, config.train, origin_name(config)
        shapes = (
            train.batch_size,
            train.batch_tokens,
            train.seq_len,
            train.batching,
            train.eval_tokens,
        )
        model = dataclasses.replace(config.model, dropout=0.0, attention_dropout=0.0)  # Traced.
        key = data, model, head, config.eval, shapes, name
        if key not in self._tasks:
            kind, origin = task_class(config.model.name), self._origin(name) if name else None
            codecs = origin.codecs if origin else ()
            loaded = self._data(kind.load, dataclasses.replace(data, subsample=0.0), *codecs)
            paths = None
            if head.paths:
                paths = self._paths(head.paths, loaded.vocabulary, bool(data.lowercase))
            self._tasks[key] = kind(config, loaded, paths)
            self._tasks[key].origin = origin
        return self._tasks[key]
