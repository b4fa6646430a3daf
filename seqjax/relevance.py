"""Which config keys have an effect on a run."""

from seqjax import schema
from seqjax.config import DEFAULTS
from seqjax.schema import (
    BERTS,
    EXAMPLE_MODELS,
    LABELLERS,
    LANGUAGE_MODELS,
    NEURAL_MODELS,
    PREDICTORS,
    PRETRAINERS,
    REGRESSORS,
    RNN_LABELLERS,
    TRANSFORMERS,
    TRANSLATORS,
    VECTOR_MODELS,
    Config,
)

_WITH_HEADS = (*NEURAL_MODELS, *TRANSLATORS, *PRETRAINERS)
_LAYERED = (*_WITH_HEADS, "bert_finetune", *RNN_LABELLERS)
_TRAINED = (*_LAYERED, *VECTOR_MODELS, *REGRESSORS)
_TOKENISED = (*_LAYERED, *VECTOR_MODELS, "ngram")


def _keys(*sections: str) -> tuple[str, ...]:
    return tuple(key for key in DEFAULTS if key.startswith(sections))


_ONLY_FOR = {
    ("model.cell",): ("rnn", "translate_rnn", *RNN_LABELLERS),
    ("model.residual",): ("rnn",),
    ("model.custom",): ("custom",),
    ("model.num_heads", "model.ff_size", "model.attention_dropout"): TRANSFORMERS,
    ("model.norm",): ("transformer", "translate_transformer", "bert_finetune"),
    ("model.positions",): ("transformer", "bert_finetune"),
    ("eval.stride",): ("transformer",),
    ("model.order",): ("feedforward", "ngram"),
    ("model.smoothing", "model.add_k"): ("ngram",),
    ("model.num_layers", "model.hidden_size", "model.dropout"): (*_LAYERED, "forecast"),
    ("model.tie_weights", "head.share_noise", "head.label_smoothing"): _WITH_HEADS,
    ("train.batching",): (*NEURAL_MODELS, "elmo"),
    ("eval.sample_tokens",): NEURAL_MODELS,
    ("data.score_blank_lines",): LANGUAGE_MODELS,
    ("data.valid", "data.test", "data.holdout"): (
        *(*LANGUAGE_MODELS, *PREDICTORS, *PRETRAINERS, *EXAMPLE_MODELS),
    ),
    ("data.tokenizer", "data.bpe_size", "data.min_count", "data.max_vocab"): _TOKENISED,
    ("data.lowercase",): (*_TOKENISED, "tag_hmm"),
    _keys("head."): (*_WITH_HEADS, *PREDICTORS),
    _keys("seed", "optim.", "train."): _TRAINED,
    ("model.embed_size", "model.init_scale", "train.seq_len", "train.eval_tokens"): (
        *(*_LAYERED, *VECTOR_MODELS),
    ),
    ("model.window", "eval.sets", "eval.limit"): VECTOR_MODELS,
    ("data.subsample",): PREDICTORS,
    ("model.min_n", "model.max_n", "model.buckets"): ("fasttext",),
    ("model.x_max",): ("glove",),
    ("data.columns", "data.separator", "data.quoting"): EXAMPLE_MODELS,
    _keys("data.train_", "data.valid_", "data.test_", "data.shared_vocabulary"): TRANSLATORS,
    ("eval.beam_size", "eval.length_penalty", "eval.lowercase"): TRANSLATORS,
    ("eval.metric",): (*TRANSLATORS, *LABELLERS),
    ("model.reverse_source", "model.peeky", "model.attention"): ("translate_rnn",),
    ("model.bidirectional",): ("translate_rnn", *RNN_LABELLERS),
    ("train.batch_tokens",): (*TRANSLATORS, "bert_finetune", *RNN_LABELLERS),
    ("train.init_from",): _LAYERED,
    ("model.pretrained",): (*BERTS, *RNN_LABELLERS),
    ("model.encoder", "model.freeze"): ("bert_finetune", *RNN_LABELLERS),
    ("model.elmo_layers", "model.elmo_size"): RNN_LABELLERS,
    ("model.max_positions", "model.norm_epsilon"): BERTS,
    ("model.next_sentence",): ("bert_pretrain",),
    ("model.lags", "eval.horizon"): ("forecast",),
    ("model.bandwidth",): ("kernel_regression",),
}
"""Keys, and the only models that read them."""


def validates(config: Config) -> bool:
    """Whether the run has a validation score."""
    model = config.model
    unscored = model.name == "glove" or (model.name, model.smoothing) == ("ngram", "stupid_backoff")
    return not unscored and bool(config.data.valid or config.data.holdout)


def yardstick_keys(config: Config) -> tuple[str, ...]:
    """Besides the text and the vocabulary, the keys that decide what a run's score is of."""
    if config.model.name in TRANSLATORS:
        return ("eval.lowercase",)
    if config.model.name in PRETRAINERS:
        return "model.name", "train.seq_len", "model.next_sentence"
    return ("model.name", "model.window", "data.subsample") * (config.model.name in PREDICTORS)


def idle_keys(config: Config) -> dict[str, str]:
    """The keys that have no effect on this run, each with the reason."""
    data, model, head, optim = config.data, config.model, config.head, config.optim
    with_head, with_model = f"with head.name={head.name}", f"with model.name={model.name}"
    with_encoder, subwords = f"with model.encoder={model.encoder}", ("bpe", "wordpiece")
    with_tokenizer = f"with data.tokenizer={data.tokenizer}"
    rules: list[tuple[object, str, tuple[str, ...]]] = [
        *((model.name not in models, with_model, keys) for keys, models in _ONLY_FOR.items()),
        (
            head.name not in schema.SAMPLED_HEADS,
            with_head,
            ("head.noise", "head.noise_power", "head.share_noise"),
        ),
        (head.name not in (*schema.SAMPLED_HEADS, "custom"), with_head, ("head.num_samples",)),
        (head.name != "custom", with_head, ("head.custom",)),
        (head.noise != "unigram", f"with head.noise={head.noise}", ("head.noise_power",)),
        (
            head.noise != "ngram" or head.name not in schema.SAMPLED_HEADS,
            "without head.noise=ngram",
            ("head.noise_order",),
        ),
        (head.noise == "ngram", "with head.noise=ngram", ("head.share_noise",)),
        (model.smoothing != "add_k", f"with model.smoothing={model.smoothing}", ("model.add_k",)),
        (head.name != "adaptive", with_head, ("head.cutoffs", "head.shrink")),
        (head.name not in ("class", "huffman"), with_head, ("head.grouping", "head.paths")),
        (head.name == "class" and head.paths, "when head.paths gives classes", ("head.grouping",)),
        (model.num_layers == 1, "with model.num_layers=1", ("model.residual",)),
        (optim.name != "adamw", f"with optim.name={optim.name}", ("optim.beta1", "optim.beta2")),
        (optim.name != "sgd", f"with optim.name={optim.name}", ("optim.row_clip",)),
        (
            optim.schedule == "constant",
            "with optim.schedule=constant",
            ("optim.hold", "optim.final_scale", "optim.stairs"),
        ),
        (data.valid and data.test, "when data.valid and data.test are set", ("data.holdout",)),
        (data.tokenizer in ("char", "bpe"), with_tokenizer, ("data.score_blank_lines",)),
        (data.tokenizer in subwords, with_tokenizer, ("data.min_count", "data.max_vocab")),
        (data.tokenizer not in subwords, with_tokenizer, ("data.bpe_size",)),
        (
            not validates(config),
            "without validation text",
            ("train.eval_every", "train.eval_tokens", "train.patience"),
        ),
        (model.encoder == "bert", with_encoder, ("model.norm", "model.positions")),
        (model.encoder == "gpt", with_encoder, ("model.norm_epsilon",)),
        (model.encoder != "elmo", with_encoder, ("model.elmo_layers", "model.elmo_size")),
        (
            model.encoder == "decomposable",
            with_encoder,
            ("model.cell", "model.num_layers", "model.bidirectional"),
        ),
        (
            not (model.pretrained or config.train.init_from),
            "without model.pretrained",
            ("model.freeze",),
        ),
        (config.train.batch_tokens, "with train.batch_tokens", ("train.batch_size",)),
        (not config.eval.sets, "without eval.sets", ("eval.limit",)),
    ]
    return {key: reason for idle, reason, keys in reversed(rules) if idle for key in keys}
