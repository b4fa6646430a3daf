"""Forecast a series with an autoregressive MLP, one step and many steps ahead.

    seqjax --config=forecast --config.data.train=sales.csv --config.data.columns=units

Without data, the series is two sines and noise. Its last fifth is held out, in time order.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:waves"
    config.data.holdout = 0.1
    config.model.name = "forecast"
    config.model.lags = 24
    config.model.num_layers = 2
    config.model.hidden_size = 64
    config.optim.learning_rate = 0.003
    config.optim.clip_norm = 1.0
    config.train.batch_size = 64
    config.train.steps = 2000
    config.train.eval_every = 100
    return config
