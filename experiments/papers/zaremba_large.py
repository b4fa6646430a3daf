"""The large LSTM of Zaremba, Sutskever and Vinyals (2014), with dropout.

    seqjax --config=papers/zaremba_large --config.data.train=ptb.train.txt \\
        --config.data.valid=ptb.valid.txt --config.data.test=ptb.test.txt

Published, on the Penn Treebank (TensorFlow's tutorial): validation 82.62, test 78.29.
Measured with this file: nothing. It needs a GPU to run in full.

`papers/zaremba_small` explains the rate and the clip norm, and what differs from the paper.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.experiment("papers/zaremba_medium")
    config.model.hidden_size = 1500
    config.model.dropout = 0.65
    config.model.init_scale = 0.04
    config.train.epochs = 55
    config.optim.clip_norm = 10 / 35
    config.optim.hold = 14 / 55
    config.optim.stairs = 41
    config.optim.final_scale = 1.15**-41
    return config
