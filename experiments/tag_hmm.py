"""Tag each word with a counted hidden Markov model: the baseline, in seconds.

seqjax --config=tag_hmm --config.data.train=train.conll --config.data.test=test.conll
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:entities"
    config.data.lowercase = False
    config.model.name = "tag_hmm"
    return config
