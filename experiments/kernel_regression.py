"""Fit a curve by attention pooling (Nadaraya-Watson), with a fixed and a learned width.

    seqjax --config=kernel_regression --config.data.train=points.csv

Without data, the points follow y = 2 sin x + x^0.8, with noise.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:curve"
    config.data.holdout = 0.15
    config.model.name = "kernel_regression"
    config.optim.learning_rate = 0.05
    config.optim.clip_norm = 0.0
    config.train.batch_size = 128
    config.train.steps = 300
    config.train.eval_every = 20
    return config
