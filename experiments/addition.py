"""Learn to add two numbers from 0 to 999, character by character, with an encoder-decoder.

    seqjax --config=addition --workdir=runs/sums && echo 57+5 | seqjax predict runs/sums

`addition_variants` compares the switches, and docs/benchmarks.md has the time and the accuracy.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:addition"
    config.data.tokenizer = "char"
    config.model.name = "translate_rnn"
    config.model.cell = "gru"
    config.model.init_scale = 0.2
    config.model.hidden_size = 128
    config.model.embed_size = 64
    config.model.bidirectional = False
    config.model.reverse_source = True
    config.model.peeky = True
    config.model.attention = "dot"
    config.model.tie_weights = False
    config.head.label_smoothing = 0.0
    config.optim.learning_rate = 0.006
    config.optim.hold = 0.4
    config.optim.warmup = 0.03
    config.optim.beta2 = 0.99
    config.optim.clip_norm = 1.0
    config.train.batch_size = 128
    config.train.epochs = 12
    config.train.eval_tokens = 4096
    config.eval.metric = "accuracy"
    return config
