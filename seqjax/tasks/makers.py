"""From a config's sections to the parts that several models share."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from seqjax import custom, schema
from seqjax.data.word_paths import WordPaths
from seqjax.errors import InputError
from seqjax.heads import HEADS, Head
from seqjax.layers.transformer import Transformer


def head_maker(
    config: schema.Head, counts: np.ndarray, features: int, paths: WordPaths | None
) -> Callable[..., Head]:
    """Makes the head when it is called inside a module."""
    if config.name == "adaptive" and any(cut >= len(counts) for cut in config.cutoffs):
        raise InputError(f"head.cutoffs must be below the vocabulary's size, {len(counts):,}")
    settings = dataclasses.asdict(config) | {"paths": paths}
    head = custom.load(str(config.custom), Head) if config.name == "custom" else HEADS[config.name]
    return custom.with_fields(head, settings, counts, features)


def stack_maker(model: schema.Model) -> Callable[..., Transformer]:
    """Makes the Transformer blocks when it is called inside a module."""
    shape = model.hidden_size, model.num_layers, model.num_heads, model.ff_size or 0
    return functools.partial(Transformer, *shape, norm=model.norm)
