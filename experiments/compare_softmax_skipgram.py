"""Compare the seven softmax layers on skip-gram, at equal steps and at equal time.

    seqjax --config=compare_softmax_skipgram

Heads are ranked by the exact likelihood of held-out pairs of words. Variations:

    --config.data.train=corpus.txt --config.data.max_vocab=0 --config.train.seconds=60
    --config.eval.sets=questions-words.txt,wordsim353.tsv
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.experiment("skipgram")
    config.data.max_vocab = 10_000
    config.data.holdout = 0.01
    config.train.epochs = None
    config.train.steps = 500
    config.train.seconds = 2
    config.train.eval_tokens = 2048
    config.train.log_every = 20

    heads = ["full", "class", "huffman", "adaptive", "importance", "nce", "negative"]
    config.sweep["head.name"] = heads
    config.compare.regimes = ("steps", "time")
    # The full softmax degrades at the accelerator batch size of `skipgram`.
    config.accelerator_defaults = {}
    return config
