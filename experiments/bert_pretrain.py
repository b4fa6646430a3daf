"""Pretrain BERT on masked words and next-sentence prediction, with any head.

    seqjax --config=bert_pretrain --config.data.train=corpus.txt --config.train.seconds=900

The defaults make a small model from nothing. To go on from a checkpoint, set model.pretrained.
docs/benchmarks.md has the figures on WikiText-2.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.tokenizer = "wordpiece"
    config.data.lowercase = True
    config.model.name = "bert_pretrain"
    config.model.num_layers = 3
    config.model.hidden_size = 128
    config.model.num_heads = 4
    config.optim.warmup = 0.05
    config.optim.weight_decay = 0.05
    config.optim.beta2 = 0.98
    config.optim.clip_norm = 1.0
    config.train.batch_size = 48
    config.train.seq_len = 64
    config.train.epochs = 2
    return config
