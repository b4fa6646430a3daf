"""Classify texts or pairs with a bidirectional RNN, or pairs with decomposable attention.

    seqjax --config=classify_rnn --config.data.train=reviews.csv --config.model.pretrained=words.vec

Without data, it tells spoken from written State of the Union addresses.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:speeches"
    config.data.tokenizer = "word"
    config.data.lowercase = True
    config.data.min_count = 2
    config.model.name = "classify_rnn"
    config.model.hidden_size = 128
    config.model.dropout = 0.4
    config.optim.learning_rate = 0.003
    config.optim.clip_norm = 1.0
    config.train.batch_size = 64
    config.train.seq_len = 256
    config.train.epochs = 4
    return config
