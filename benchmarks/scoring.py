"""Exact scoring of a text by an untrained language model."""

from typing import Any

import numpy as np

from benchmarks.timing import Work, zipf_counts, zipf_ids


def build_scoring(num_words: int, token_count: int, settings: dict[str, Any]) -> Work:
    """Returns work that scores `token_count` tokens, counted in thousands."""
    import jax

    from seqjax.config import validate
    from seqjax.data.vocabulary import Vocabulary
    from seqjax.tasks.language_modelling import build_model, window_of
    from seqjax.tasks.scorer import Scorer

    config = validate({"train.steps": 1} | settings)
    module = build_model(config, Vocabulary([""] * num_words, zipf_counts(num_words)), None)
    ids = zipf_ids(num_words, token_count).astype(np.int32)

    @jax.jit
    def initialize_params() -> Any:
        cache = module.apply({}, 1, method="initial_cache")
        return module.init(jax.random.key(0), cache, ids[None, :2], method="predict")["params"]

    params, score_text = initialize_params(), Scorer(module, window_of(config))
    return lambda: len(score_text(params, ids).log_prob) / 1e3
