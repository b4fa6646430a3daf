"""Compare the seven softmax layers on one language model, at equal steps and at equal time.

    seqjax --config=compare_softmax

Under 3 minutes on two cores, offline. Every head gets the same model, data and seed. A GPU or TPU
uses the larger sizes of `accelerator_defaults`. Variations:

    --config.data.train=corpus.txt --config.train.epochs=1
    --sweep.seed=0,1,2
    --sweep.optim.learning_rate=0.005,0.01,0.02,0.04
    --sweep.head.num_samples=32,128,512 --sweep.head.noise=unigram,uniform
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.max_vocab = 10_000
    config.data.holdout = 0.015
    config.model.hidden_size = 128
    config.head.num_samples = 256
    config.train.batch_size = 32
    config.train.seq_len = 16
    config.train.steps = 500
    config.train.seconds = 3
    config.train.eval_tokens = 4096
    config.eval.sample_tokens = 0

    heads = ["full", "class", "huffman", "adaptive", "importance", "nce", "negative"]
    config.sweep["head.name"] = heads
    config.compare.regimes = ("steps", "time")
    # For each head, the best of the four rates above on the validation text, at equal steps.
    config.compare.learning_rates = {
        "full": 0.02,
        "class": 0.02,
        "huffman": 0.02,
        "adaptive": 0.02,
        "importance": 0.02,
        "nce": 0.02,
        "negative": 0.02,
    }
    # At the sizes above, kernel launches would take most of an accelerator's step.
    config.accelerator_defaults = {
        "data.max_vocab": 0,
        "model.hidden_size": 512,
        "head.num_samples": 1024,
        "train.batch_size": 512,
        "train.seq_len": 16,
        "train.steps": 500,
        "train.seconds": 2,
        **{f"compare.learning_rates.{head}": 0.005 for head in heads},
    }
    return config
