"""A GPT-style Transformer language model, with any of the seven heads.

    seqjax --config=lm_transformer --config.data.train=corpus.txt --config.data.tokenizer=bpe

Four layers of 256 units, with a context of 128 tokens. docs/benchmarks.md has its score.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.model.name = "transformer"
    config.model.num_layers = 4
    config.model.hidden_size = 256
    config.model.dropout = 0.1
    config.optim.learning_rate = 0.002
    config.optim.warmup = 0.05
    config.optim.weight_decay = 0.1
    config.optim.beta2 = 0.99
    config.train.batch_size = 16
    config.train.seq_len = 128
    config.train.batching = "random"
    config.train.epochs = 3
    return config
