"""Pretrain ELMo: a forward and a backward LSTM language model, for classifiers and taggers.

seqjax --config=elmo --config.data.train=corpus.txt --workdir=runs/elmo
seqjax --config=tag_rnn --config.data.train=train.conll --config.model.pretrained=runs/elmo
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.tokenizer = "word"
    config.data.min_count = 2
    config.data.max_vocab = 30_000
    config.model.name = "elmo"
    config.model.num_layers = 2
    config.model.hidden_size = 192
    config.head.name = "importance"
    config.train.epochs = 1
    config.train.eval_tokens = 4096
    return config
