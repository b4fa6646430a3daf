"""fastText: skip-gram on hashed character n-grams, with vectors for unseen words.

    seqjax --config=fasttext --config.data.train=corpus.txt

N-grams have 3 to 6 characters, in 2 million buckets. The other settings are those of `skipgram`.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.experiment("skipgram")
    config.model.name = "fasttext"
    config.optim.learning_rate = 0.05
    # Many words share an n-gram's row, and larger steps lower the quality.
    config.accelerator_defaults = {"train.batch_size": 512, "train.log_every": 20}
    return config
