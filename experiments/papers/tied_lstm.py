"""Zaremba's small LSTM with tied input and output embeddings (Press and Wolf, 2017).

    seqjax --config=papers/tied_lstm --config.data.train=ptb.train.txt \\
        --config.data.valid=ptb.valid.txt --config.data.test=ptb.test.txt

Published, on the Penn Treebank (quoted second-hand): validation 117.5, test 112.4.
Measured with this file: see docs/benchmarks.md.

Their large tied model, `papers/zaremba_large` with model.tie_weights=true, has 77.7 and 74.3.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.experiment("papers/zaremba_small")
    config.model.tie_weights = True
    return config
