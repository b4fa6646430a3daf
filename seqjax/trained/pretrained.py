"""A run of BERT's or ELMo's pretraining."""

import dataclasses
import itertools
import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict

from seqjax import schema
from seqjax.data.corpus import encode
from seqjax.data.documents import Documents
from seqjax.data.masking import ordinary
from seqjax.data.packing import scoring_batches
from seqjax.data.ragged import Ragged
from seqjax.data.sentences import sentence_blocks
from seqjax.data.vocabulary import EOS_ID
from seqjax.data.wordpiece import CLS, MASK
from seqjax.folder import RunFolder
from seqjax.tasks.elmo import BothWaysScorer
from seqjax.tasks.inference import each, exactly
from seqjax.tasks.masked import MaskedScorer
from seqjax.trained.base import Trained
from seqjax.trained.opening import Source

log = logging.getLogger(__name__)


class TrainedBERT(Trained):
    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self._scorer = MaskedScorer(self.config, self.vocabulary, folder.word_paths())
        self.module = self._scorer.module
        self._fill = exactly(self.module, "fill")

    def answer(self, lines: list[str]) -> list[Any]:
        """Each line, with the likeliest token in place of each `[MASK]`."""
        parts, mask = [line.split(MASK) for line in lines], self.vocabulary.ids[MASK]
        encoded = iter(self.codec.encode(list(itertools.chain(*parts))))
        room = self.config.train.seq_len - 2
        windows, places = [], []
        for texts in parts:
            ids = np.concatenate([np.append(next(encoded)[:-1], [mask]) for _ in texts])[:-1]
            # A long line goes in parts.
            for window in np.array_split(ids, max(1, -(-len(ids) // room))):
                if len(at := np.flatnonzero(window == mask)):
                    windows.append([self.vocabulary.ids[CLS], *window, EOS_ID])
                    places.append(at + 1)
        words = (word.removeprefix("##").lstrip("▁") for word in self._filled(windows, places))
        return [texts[0] + "".join(next(words) + text for text in texts[1:]) for texts in parts]

    def _filled(self, windows: list[Any], places: list[Any]) -> list[str]:
        if not windows:
            return []
        ids, at = (Ragged.of(np.concatenate(x), list(map(len, x))) for x in (windows, places))
        found_N, allowed_V = np.zeros(len(at.values), int), ordinary(self.vocabulary)

        def fill(batch: Any, params: Any = self.params) -> Any:
            text, picks, _ = batch
            return self._fill(params, text, picks.starts_in(text) + picks.ids, allowed_V)

        for (*_, order), filled_BE in each(fill, scoring_batches(ids, at)):
            found_N[order.ids[order.real]] = filled_BE[order.real]
        return self.codec.tokens(found_N)

    def evaluate(self, source: Source) -> dict[str, Any]:
        name = os.fspath(source)
        tokenizer = dataclasses.replace(self.tokenizer, score_blank_lines=True)
        documents = Documents(encode(name, tokenizer, self.vocabulary, sentence_blocks)[0])
        return self._scorer(self.params, name, documents, documents)

    def export(self, path: Source, format: str | None = None) -> None:
        from seqjax.formats.bert_export import export

        if format:
            raise self.lacks(f"has no {format} to export to")
        weights, kind = flatten_dict(self.params), "BertForPreTraining"
        if self.config.head.name in schema.FLAT_HEADS:
            apply = self.module.apply
            weights["head", "bias", "rows"] = apply(
                {"params": self.params}, method=lambda m: m.head.weights()[1]
            )
        else:
            name, kind = self.config.head.name, "BertModel"
            log.warning("head.name=%s has no form there, so only the encoder is written", name)
            weights = {path: x for path, x in weights.items() if path[0] in ("embedding", "body")}
        export(Path(path).expanduser(), weights, self.config.model, self.codec, kind)


class TrainedELMo(Trained):
    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self._scorer = BothWaysScorer(self.config, self.vocabulary, folder.word_paths())
        self.module = self._scorer.module

    def evaluate(self, source: Source) -> dict[str, Any]:
        return self._scorer(
            self.params, encode(os.fspath(source), self.tokenizer, self.vocabulary)[0]
        )
