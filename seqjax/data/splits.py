"""The three splits of a set of examples."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from typing import Any

from seqjax import schema
from seqjax.data.holdout import hold_out_examples
from seqjax.errors import InputError

log = logging.getLogger(__name__)


def read_splits[Example: Sequence[Any]](
    data: schema.Data, read: Callable[[str], list[Example]]
) -> dict[str, list[Example]]:
    """Reads the splits that are named, and holds out the others. An example's input comes first."""
    splits = {split: read(split) for split in schema.SPLITS if getattr(data, split)}
    if held := [split for split in schema.SPLITS if split not in splits]:
        whole = splits["train"]
        inputs = [str(example[0]) for example in whole]
        indices = hold_out_examples(inputs, held, data.holdout or 0)
        if not all(map(len, indices.values())):
            raise InputError(
                f"{data.train} has too few different examples ({len(set(inputs))}) to fill three "
                "splits" + "; in CoNLL, a blank line ends a sentence" * (len(whole) == 1)
            )
        splits |= {split: [whole[n] for n in some.tolist()] for split, some in indices.items()}
    log.info("Examples: %s", ", ".join(f"{len(splits[s]):,} {s}" for s in schema.SPLITS))
    return splits


def digest(*values: Any) -> str:
    """A hash of plain values."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def tokenising(data: schema.Data) -> tuple[Any, ...]:
    """The settings that decide how texts become ids."""
    limits = data.bpe_size, data.min_count, data.max_vocab
    return data.tokenizer, data.lowercase, data.shared_vocabulary, *limits
