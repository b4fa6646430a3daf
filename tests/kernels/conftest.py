import numpy as np
import pytest

from seqjax.config import validate
from seqjax.data.corpus import Corpus
from seqjax.data.vocabulary import Vocabulary
from seqjax.tasks.registry import task_class


@pytest.fixture(scope="session")
def build_zipf_task():
    """Returns a function from a vocabulary size and settings to a task on generated text."""

    def build(vocabulary_size, settings):
        config = validate({"train.steps": 1, **settings})
        counts = np.ceil(5 * vocabulary_size / np.arange(1, vocabulary_size + 1)).astype(np.int64)
        ids = np.random.default_rng(0).choice(vocabulary_size, 20_000, p=counts / counts.sum())
        vocabulary = Vocabulary([f"w{index}" for index in range(vocabulary_size)], counts)
        corpus = Corpus("zipf", vocabulary, {"train": ids.astype(np.int32)})
        return task_class(config.model.name)(config, corpus, None)

    return build
