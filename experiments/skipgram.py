"""word2vec's skip-gram, with negative sampling or any other head.

    seqjax --config=skipgram --config.data.train=corpus.txt --workdir=runs/words
    seqjax vectors runs/words similar frog

The settings are gensim's defaults: 100 dimensions, a window of 5, 5 negatives, a minimum count of
5, subsampling at 1e-3, and 5 epochs. docs/benchmarks.md has the times and the scores.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.min_count = 5
    config.data.subsample = 1e-3
    config.model.name = "skipgram"
    config.head.name = "negative"
    config.optim.name = "sgd"
    config.optim.clip_norm = 0.0
    config.optim.row_clip = 2.0
    config.train.epochs = 5
    config.train.batch_size = 64
    config.train.seq_len = 22
    config.train.log_every = 100
    config.accelerator_defaults = {"train.batch_size": 2048, "train.log_every": 20}
    return config
