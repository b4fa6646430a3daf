"""Learning to label texts, or to tag words, with any encoder."""

import functools
import logging
from typing import Any

import numpy as np

from seqjax import files, schema
from seqjax.data.corpus import encode_texts
from seqjax.data.labelled import Labelled, load_labelled
from seqjax.data.packing import Batcher, Rows, round_up
from seqjax.errors import InputError
from seqjax.folder import RunFolder, Weights
from seqjax.origins import VectorOrigin
from seqjax.tasks.base import Task, prefixed, subset
from seqjax.tasks.judging import number
from seqjax.tasks.labelling import Labelling

log = logging.getLogger(__name__)

_WATCHED = ("loss", "accuracy", "f1", "matthews", "spans")


class Classification(Task):
    """Tagging is classification at each word. The data says which of the two this task does."""

    load = staticmethod(functools.partial(load_labelled, None))

    def __init__(self, config: schema.Config, data: Labelled, paths: None) -> None:
        super().__init__(config, data, paths)
        if config.model.encoder in ("elmo", "gpt") and not (
            config.model.pretrained or config.train.init_from
        ):
            raise InputError(
                f"model.encoder={config.model.encoder} needs a run in model.pretrained"
            )
        self.use = Labelling(config, data.codec, data.scheme)
        self.module, train, valid = self.use.module, data.splits["train"], data.splits["valid"]
        encode = functools.partial(encode_texts, config.data, data.codec)
        ids, places, self._too_long = self.use.frame([example.inputs for example in train], encode)
        if self._too_long:
            fate = "cut into parts" if data.scheme.tagging else "truncated"
            log.warning(
                f"{self._too_long:,} training examples are longer than "
                f"train.seq_len={config.train.seq_len}, and are {fate}"
            )
        sides = ids, places, places.holding(number(data.scheme, train)[0])
        self.batcher = Batcher(Rows(sides, [round_up(int(ids.lengths.max()))]), config.train)
        words = np.array([len(" ".join(example.inputs).split()) + 1 for example in valid])
        self._subset = [valid[n] for n in subset(words, config.train.eval_tokens)]
        if config.model.freeze:
            layers = ("inputs", "segments", "norm", "stack", "elmo")
            self.frozen = (("embedding",), *(("body", name) for name in layers))

    def given_weights(self, random: Weights) -> Weights:
        if isinstance(self.origin, VectorOrigin):
            return {("embedding", "rows"): self.origin.rows(self.data.codec.vocabulary.words)}
        weights = super().given_weights(random)
        if self.origin and self.origin.kind == "elmo":
            return {
                ("body", "elmo", *path[1:]) if path[0] == "body" else path: x
                for path, x in weights.items()
            }
        return weights

    def validate(self, params: Any) -> dict[str, float]:
        scores, _ = self.use.evaluate(params, self._subset)
        return prefixed("valid", {name: scores[name] for name in _WATCHED if name in scores})

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        result = prefixed(
            "train", {"too_long": self._too_long, "padding": self.batcher.rows.padding}
        )
        for split in ("valid", "test"):
            scores, matrix = self.use.evaluate(params, self.data.splits[split])
            result |= prefixed(split, scores)
        files.write_json(folder.exhibits_file, {"confusion": matrix})
        return result


class TextClassification(Classification):
    load = staticmethod(functools.partial(load_labelled, False))


class Tagging(Classification):
    load = staticmethod(functools.partial(load_labelled, True))
