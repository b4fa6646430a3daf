"""Tag each word with a bidirectional RNN.

    seqjax --config=tag_rnn --config.data.train=train.conll --config.data.test=test.conll

Without data, it finds the origin, the destination and the date in generated travel requests.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:entities"
    config.data.tokenizer = "whitespace"
    config.data.lowercase = False
    config.data.min_count = 2
    config.model.name = "tag_rnn"
    config.model.num_layers = 2
    config.model.hidden_size = 128
    config.model.dropout = 0.35
    config.optim.learning_rate = 0.006
    config.optim.clip_norm = 1.0
    config.train.seq_len = 256
    config.train.epochs = 8
    return config
