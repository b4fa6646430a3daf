"""A run of a neural classifier or tagger."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict

from seqjax.folder import RunFolder
from seqjax.tasks.labelling import Labelling
from seqjax.trained.labellers import Labeller
from seqjax.trained.opening import Source

log = logging.getLogger(__name__)


class TrainedLabeller(Labeller):
    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self._use = Labelling(self.config, self.codec, self.scheme)
        self.module = self._use.module

    def answer(self, lines: list[str], probabilities: bool = False) -> list[Any]:
        """Each line's label or tags; or a dict of each label's probability, for a tagger a list."""
        if not (inputs := self._inputs(lines)):
            return []
        framed = self._use.frame(inputs)
        if framed.too_long and not self.scheme.tagging:
            log.warning(
                f"{framed.too_long:,} lines have more than {self.config.train.seq_len} tokens, and "
                "are truncated"
            )
        log_probs_NL = self._use.log_probs(self.params, framed)
        if not probabilities:
            return self._lines(log_probs_NL.argmax(1), inputs)
        rows = (dict(zip(self.labels, row, strict=True)) for row in np.exp(log_probs_NL).tolist())
        return [
            [next(rows) for _ in words] if self.scheme.tagging else next(rows) for words in inputs
        ]

    def evaluate(self, source: Source) -> dict[str, Any]:
        return self._use.evaluate(
            self.params, self.scheme.read(os.fspath(source), self.config.data)
        )[0]

    def export(self, path: Source, format: str | None = None) -> None:
        from seqjax.formats.bert_export import export

        if format:
            raise self.lacks(f"has no {format} to export to")
        if (model := self.config.model).encoder != "bert":
            raise self.lacks(f"has model.encoder={model.encoder}; only BERT is exported")
        kind = f"BertFor{'Token' if self.scheme.tagging else 'Sequence'}Classification"
        names = dict(enumerate(self.labels))
        labels = {"id2label": names, "label2id": {name: n for n, name in names.items()}}
        weights = flatten_dict(self.params)
        export(Path(path).expanduser(), weights, model, self.codec, kind, **labels)
