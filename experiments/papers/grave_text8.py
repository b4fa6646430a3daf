"""Compare all heads in the text8 set-up of Grave et al. (2017), on a corpus that you name.

    seqjax --config=papers/grave_text8 --config.data.train=text8

Published, on text8, and quoted second-hand (perplexity, training minutes): full softmax 144, 83;
adaptive 147, 30; sampling 166, 41; frequency classes 166, 34; Brown classes 155, 41.
Measured with this file: nothing. It needs a GPU to run in full.

The quoted set-up gives the sizes, the optimizer, its rate, the clip norm and the epochs. The
constant schedule, the held-out splits and each head's own settings are seqjax's choices.
"""

from typing import get_args

from ml_collections import ConfigDict

import seqjax
from seqjax import schema


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = schema.REQUIRED_SOURCE
    config.data.max_vocab = 44_000
    config.model.hidden_size = 512
    config.model.embed_size = 256
    config.train.batch_size = 128
    config.train.seq_len = 20
    config.train.epochs = 5
    config.optim.name = "adagrad"
    config.optim.learning_rate = 0.1
    config.optim.schedule = "constant"
    config.optim.clip_norm = 1.0
    config.eval.sample_tokens = 0

    config.sweep["head.name"] = [head for head in get_args(schema.HeadName) if head != "custom"]
    config.compare.regimes = ("steps",)
    return config
