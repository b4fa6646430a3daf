"""From flat settings, such as {"head.name": "nce"}, to a checked `Config`, and back."""

import dataclasses
import difflib
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pydantic

from seqjax import schema
from seqjax.combinations import check_combinations
from seqjax.errors import InputError
from seqjax.schema import Config

Settings = dict[str, Any]


def flatten(tree: Any, prefix: str = "") -> Settings:
    """Settings by dotted key, from nested mappings or a `Config`."""
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        tree = dataclasses.asdict(tree)
    flat = {}
    for key, value in tree.items():
        if hasattr(value, "items"):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = _plain(value)
    return flat


def _plain(value: Any) -> Any:
    """Lists, ranges and NumPy arrays become tuples, and paths text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return tuple(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def nest(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `flatten`."""
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree


DEFAULTS = flatten(Config())


def suggestion(name: str, known: Collection[str]) -> str:
    """The end of a message about a misspelt name."""
    last = name.rpartition(".")[2]
    misplaced = [key for key in known if key.rpartition(".")[2] == last]
    nearest = misplaced or difflib.get_close_matches(name, known, n=1, cutoff=0.5)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def check_keys(keys: Iterable[str], known: Collection[str]) -> None:
    """Refuses the first unknown key, and names the nearest known one."""
    for key in keys:
        if key not in known:
            raise InputError(f"unknown config key {key}{suggestion(key, known)}")


def convert[T](kind: type[T], settings: Mapping[str, Any]) -> T:
    """An instance of a class in `schema`. Numbers and booleans may come as text."""
    try:
        return kind(**nest(settings))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        reason = first["msg"].replace("Input should", "it should")
        raise InputError(f"{key} cannot be {first['input']!r}: {reason}") from None


def validate(settings: Mapping[str, Any]) -> Config:
    """The run that the settings describe, with dependent defaults filled in."""
    check_keys(settings, DEFAULTS)
    given = convert(Config, settings)
    builtin = given.data.train.startswith("builtin:")
    vectors = given.model.name in schema.VECTOR_MODELS
    rates = schema.VECTOR_RATES if vectors else schema.LEARNING_RATES
    shared = given.head.share_noise and given.head.noise != "ngram"
    per_pair = 20 if given.head.name == "importance" else 5
    name, head = given.model.name, given.head.name
    translates, ties = name in schema.TRANSLATORS, (*schema.TRANSLATORS, *schema.PRETRAINERS)
    dependent = {
        "data.holdout": 0.0 if vectors else 0.05,
        "data.tokenizer": "word" if builtin else "whitespace",
        "data.lowercase": builtin,
        "model.embed_size": 100 if vectors else given.model.hidden_size,
        "head.num_samples": per_pair if vectors else 1024 if shared else 32,
        "model.attention_dropout": given.model.dropout,
        "model.ff_size": 4 * given.model.hidden_size,
        "model.tie_weights": name in ties and head in schema.FLAT_HEADS,
        "model.encoder": "bert" if name in schema.BERTS else "rnn",
        "model.freeze": given.model.encoder == "elmo",
        "model.max_positions": given.train.seq_len,
        "head.label_smoothing": 0.1 if translates and head == "full" else 0.0,
        "eval.stride": max(1, given.train.seq_len // 2),
        "optim.learning_rate": _bert_rate(given) or rates[given.optim.name],
        "optim.final_scale": 0.01 if given.optim.schedule == "exponential" else 0.0,
    }
    flat = {k: dependent.get(k) if v is None else v for k, v in flatten(given).items()}
    config = convert(Config, flat)
    check_combinations(config)
    return config


def _bert_rate(config: Config) -> float | None:
    """It falls with the width. Only pretraining from nothing has the higher one."""
    model = config.model
    if model.name not in schema.BERTS or config.optim.name != "adamw":
        return None
    anew = model.name == "bert_pretrain" and not (model.pretrained or config.train.init_from)
    return float(f"{(0.25 if anew else 0.03) / model.hidden_size:.1g}")


def show(value: Any) -> str:
    """A value as the command line takes it."""
    if isinstance(value, tuple):
        return f"({','.join(map(show, value))})"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool | None) else str(value)
