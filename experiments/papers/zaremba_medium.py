"""The medium LSTM of Zaremba, Sutskever and Vinyals (2014), with dropout.

    seqjax --config=papers/zaremba_medium --config.data.train=ptb.train.txt \\
        --config.data.valid=ptb.valid.txt --config.data.test=ptb.test.txt

Published, on the Penn Treebank (TensorFlow's tutorial): validation 86.16, test 82.07.
Measured with this file: nothing. It needs a GPU to run in full.

`papers/zaremba_small` explains the rate and the clip norm, and what differs from the paper.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.experiment("papers/zaremba_small")
    config.model.hidden_size = 650
    config.model.dropout = 0.5
    config.model.init_scale = 0.05
    config.train.seq_len = 35
    config.train.epochs = 39
    config.optim.learning_rate = 1.0 * 35
    config.optim.clip_norm = 5 / 35
    config.optim.hold = 6 / 39
    config.optim.stairs = 33
    config.optim.final_scale = 1.2**-33
    return config
