"""GloVe: word vectors fitted to co-occurrence counts.

    seqjax --config=glove --config.data.train=corpus.txt

100 dimensions, a window of 10, x_max of 10, a minimum count of 5, and 15 passes of AdaGrad.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.min_count = 5
    config.model.name = "glove"
    config.model.window = 10
    config.optim.name = "adagrad"
    config.optim.schedule = "constant"
    config.optim.clip_norm = 0.0
    config.train.epochs = 15
    config.train.batch_size = 64
    config.train.seq_len = 31
    config.train.log_every = 1000
    config.accelerator_defaults = {"train.batch_size": 2048, "train.log_every": 50}
    return config
