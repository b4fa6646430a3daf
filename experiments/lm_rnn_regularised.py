"""A tied LSTM with dropout and a sampled head: the best score for a few minutes of CPU.

    seqjax --config=lm_rnn_regularised --config.data.train=corpus.txt

docs/benchmarks.md has its score and time on the Penn Treebank, alone and mixed with a 5-gram.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.model.hidden_size = 320
    config.model.dropout = 0.35
    config.model.tie_weights = True
    config.head.name = "importance"
    config.optim.weight_decay = 0.05
    config.train.epochs = 12
    return config
