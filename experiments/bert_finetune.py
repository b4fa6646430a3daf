"""Fine-tune BERT, or a Transformer language model, to classify texts or pairs or to tag words.

    seqjax --config=bert_finetune --config.data.train=reviews.csv \\
        --config.model.pretrained=google/bert_uncased_L-2_H-128_A-2

The data decides between classifying and tagging. Without model.pretrained, a small BERT starts from
random weights; without data, it tells spoken from written State of the Union addresses.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.defaults()
    config.data.train = "builtin:speeches"
    config.data.tokenizer = "wordpiece"
    config.data.lowercase = True
    config.model.name = "bert_finetune"
    config.model.num_layers = 3
    config.model.hidden_size = 128
    config.model.dropout = 0.1
    config.optim.warmup = 0.1
    config.optim.weight_decay = 0.01
    config.optim.clip_norm = 1.0
    config.train.seq_len = 128
    config.train.epochs = 3
    return config
