"""Bengio's feed-forward language model, with any of the seven heads.

    seqjax --config=lm_feedforward --config.data.train=corpus.txt

It predicts each token from the four before it. docs/benchmarks.md has its score.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.model.name = "feedforward"
    config.model.dropout = 0.2
    config.optim.learning_rate = 0.004
    config.optim.weight_decay = 0.1
    config.train.epochs = 4
    return config
