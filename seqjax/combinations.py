"""Settings that are each valid, but do not go together."""

import itertools

from seqjax import schema
from seqjax.errors import InputError
from seqjax.schema import Config

_ENCODERS = {
    "bert_pretrain": ("bert",),
    "bert_finetune": ("bert", "gpt"),
    "classify_rnn": ("rnn", "decomposable", "elmo"),
    "tag_rnn": ("rnn", "elmo"),
}


def check_combinations(config: Config) -> None:
    """Refuses the first such combination."""
    for check in (_training, _data, _model, _head):
        if faults := [fault for fault, found in check(config).items() if found]:
            raise InputError(faults[0])


def _training(config: Config) -> dict[str, object]:
    optim, train, name = config.optim, config.train, config.model.name
    metrics = ("perplexity", "bleu", "chrf") if name in schema.TRANSLATORS else ("f1", "matthews")
    return {
        "there is no budget: set train.steps, train.epochs or train.seconds": not (
            train.steps or train.epochs or train.seconds or name in schema.COUNTED_MODELS
        ),
        "set train.steps or train.epochs, not both": train.steps and train.epochs,
        "train.batch_size must be a multiple of train.micro_batches": (
            train.batch_size % train.micro_batches and name not in schema.EXAMPLE_MODELS
        ),
        "set model.pretrained or train.init_from, not both": (
            config.model.pretrained and train.init_from
        ),
        f"model.name={name} needs train.seq_len of 8 or more": (
            name in (*schema.LABELLERS, "bert_pretrain") and train.seq_len < 8
        ),
        "optim.warmup and optim.hold are shares of the budget: keep their sum < 1": (
            optim.warmup + optim.hold >= 1
        ),
        "an exponential schedule needs optim.final_scale above 0": (
            optim.schedule == "exponential" and not optim.final_scale
        ),
        f"model.name={name} has no eval.metric={config.eval.metric}": (
            config.eval.metric not in (None, "accuracy", *metrics)
        ),
    }


def _data(config: Config) -> dict[str, object]:
    data, name = config.data, config.model.name
    return {
        "data.max_vocab counts <eos> and <unk>, so it must be 3 or more (0: off)": (
            data.max_vocab in (1, 2)
        ),
        f"model.name={name} needs data.holdout above 0, or data.valid and data.test": (
            name not in schema.VECTOR_MODELS and not (data.holdout or (data.valid and data.test))
        ),
        **{
            f"data.{split}_target needs the other side of its pairs in data.{split}": (
                getattr(data, f"{split}_target")
                and (getattr(data, split) or "builtin:").startswith("builtin:")
            )
            for split in schema.SPLITS
        },
    }


def _model(config: Config) -> dict[str, object]:
    model, name = config.model, config.model.name
    unequal = model.embed_size != model.hidden_size
    return {
        "a feed-forward model needs model.order of 2 or more": (
            name == "feedforward" and model.order < 2
        ),
        "model.hidden_size must be a multiple of model.num_heads": (
            name in schema.TRANSFORMERS and model.hidden_size % model.num_heads
        ),
        f"model.name={name} needs model.embed_size to equal model.hidden_size": (
            name in (*schema.TRANSFORMERS, "elmo") and unequal
        ),
        "model.tie_weights needs model.embed_size to equal model.hidden_size": (
            model.tie_weights and unequal and name != "translate_rnn"
        ),
        "model.name=custom needs model.custom": name == "custom" and not model.custom,
        "model.min_n must not be above model.max_n": model.min_n > model.max_n,
        f"model.name={name} has no model.encoder={model.encoder}": (
            model.encoder not in _ENCODERS.get(name, (model.encoder,))
        ),
        f"train.seq_len must not be above the model's {model.max_positions} positions": (
            name in schema.BERTS and config.train.seq_len > (model.max_positions or 0)
        ),
    }


def _head(config: Config) -> dict[str, object]:
    head, model = config.head, config.model
    return {
        "head.name=custom needs head.custom": head.name == "custom" and not head.custom,
        "head.noise=ngram is for a language model with importance or nce": (
            head.noise == "ngram"
            and (head.name == "negative" or model.name not in schema.LANGUAGE_MODELS)
        ),
        f"model.tie_weights needs a row for each word, which {head.name} lacks": (
            model.tie_weights and head.name not in schema.FLAT_HEADS
        ),
        f"head.label_smoothing needs the full softmax, not head.name={head.name}": (
            head.label_smoothing and head.name != "full"
        ),
        f"head.cutoffs must rise, which {head.cutoffs} does not": any(
            a >= b for a, b in itertools.pairwise(head.cutoffs)
        ),
    }
