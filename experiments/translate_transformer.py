"""A Transformer encoder-decoder for parallel text, with beam search and BLEU.

    seqjax --config=translate_transformer --config.data.train=pairs.tsv
    seqjax --config=translate_transformer --config.data.train=a.de --config.data.train_target=a.en

Without data it learns to write dates in ISO form. The settings suit some 30,000 pairs, and
docs/benchmarks.md has their score on Multi30k.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:dates"
    config.data.tokenizer = "bpe"
    config.data.bpe_size = 6000
    config.data.lowercase = False
    config.model.name = "translate_transformer"
    config.model.num_layers = 3
    config.model.hidden_size = 256
    config.model.ff_size = 512
    config.model.dropout = 0.2
    config.optim.learning_rate = 0.0015
    config.optim.warmup = 0.1
    config.optim.weight_decay = 0.05
    config.optim.beta2 = 0.98
    config.optim.clip_norm = 1.0
    config.train.batch_size = 96
    config.train.seq_len = 128
    config.train.epochs = 15
    config.train.eval_tokens = 8192
    return config
