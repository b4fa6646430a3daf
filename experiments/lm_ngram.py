"""A counted n-gram language model: Kneser-Ney, interpolation, stupid backoff or add-k.

    seqjax --config=lm_ngram --config.data.train=corpus.txt --config.model.order=3

The default is a 5-gram with interpolated modified Kneser-Ney smoothing, which gives KenLM's scores.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.model.name = "ngram"
    return config
