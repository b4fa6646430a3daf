"""word2vec's continuous bag of words, with negative sampling or any other head.

    seqjax --config=cbow --config.data.train=corpus.txt

The other settings are those of `skipgram`.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.experiment("skipgram")
    config.model.name = "cbow"
    config.optim.learning_rate = 0.05
    return config
