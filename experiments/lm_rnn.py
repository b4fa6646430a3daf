"""A recurrent language model (RNN, GRU or LSTM) with any of the seven heads.

    seqjax --config=lm_rnn --config.data.train=corpus.txt --config.head.name=importance

The defaults are a 200-unit LSTM, the full softmax, and two epochs of AdamW. docs/configs.md lists
the keys, and docs/benchmarks.md has each head's time and perplexity on the Penn Treebank.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.train.epochs = 2
    return config
