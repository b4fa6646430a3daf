"""The small, unregularised LSTM of Zaremba, Sutskever and Vinyals (2014).

    seqjax --config=papers/zaremba_small --config.data.train=ptb.train.txt \\
        --config.data.valid=ptb.valid.txt --config.data.test=ptb.test.txt

Published, on the Penn Treebank (TensorFlow's tutorial): validation 121.39, test 115.91.
Measured with this file: see docs/benchmarks.md.

The paper sums the loss over time steps. With a mean over tokens, its rate of 1 is multiplied by the
sequence length, and its clip norm of 5 divided by it. Unlike the paper's, the output bias starts at
the log unigram, and the model that is scored is that of the best epoch.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.model.num_layers = 2
    config.model.hidden_size = 200
    config.model.init_scale = 0.1
    config.train.batch_size = 20
    config.train.seq_len = 20
    config.train.epochs = 13
    config.optim.name = "sgd"
    config.optim.learning_rate = 1.0 * 20
    config.optim.clip_norm = 5 / 20
    # Four epochs at the full rate, which is then halved for each of the other nine.
    config.optim.schedule = "exponential"
    config.optim.hold = 4 / 13
    config.optim.stairs = 9
    config.optim.final_scale = 0.5**9
    return config
