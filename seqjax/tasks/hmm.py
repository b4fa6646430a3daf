"""The tagging baseline, which is counted and not trained."""

import functools
import time
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqjax import files, schema
from seqjax.data.labelled import Example, Scheme, load_labelled
from seqjax.data.ragged import Ragged
from seqjax.folder import RunFolder
from seqjax.models.hmm import HMM
from seqjax.tasks.base import Task, prefixed
from seqjax.tasks.judging import Inputs, judge, number


class CountedTagging(Task):
    load = staticmethod(functools.partial(load_labelled, True))
    trains = False

    def finish(self, params: None, folder: RunFolder) -> dict[str, Any]:
        start, scheme, train = time.perf_counter(), self.data.scheme, self.data.splits["train"]
        tokens, sentences = _flat(self.config.data, [example.inputs for example in train])
        model = HMM.count(tokens, sentences.holding(number(scheme, train)[0]), len(scheme.labels))
        seconds = time.perf_counter() - start
        with files.replacing(folder.hmm_file) as partial, partial.open("wb") as file:
            words = np.frombuffer("\0".join(model.words).encode(), np.uint8)
            np.savez_compressed(
                file, words=words, emissions=model.emissions, transitions=model.transitions
            )
        result = prefixed(
            "train",
            {"tokens": len(tokens), "seconds": seconds, "tokens_per_second": len(tokens) / seconds},
        )
        for split in ("valid", "test"):
            scores, matrix = evaluate(model, self.config.data, scheme, self.data.splits[split])
            result |= prefixed(split, scores)
        files.write_json(folder.exhibits_file, {"confusion": matrix})
        return result


def stored_hmm(folder: RunFolder) -> HMM:
    try:
        with np.load(folder.hmm_file) as stored:
            words = stored["words"].tobytes().decode().split("\0")
            return HMM(words, stored["emissions"], stored["transitions"])
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error):
        raise folder.damaged(folder.hmm_file) from None


def tag(model: HMM, data: schema.Data, sentences: Inputs) -> np.ndarray:
    """The number of each word's tag."""
    return model.tag(*_flat(data, sentences))


def evaluate(
    model: HMM, data: schema.Data, scheme: Scheme, examples: Sequence[Example]
) -> tuple[dict[str, Any], dict[str, Any]]:
    return judge(scheme, examples, tag(model, data, [example.inputs for example in examples]))


def _flat(data: schema.Data, sentences: Inputs) -> tuple[list[str], Ragged]:
    tokens = [word.lower() if data.lowercase else word for words in sentences for word in words]
    return tokens, Ragged.of((), list(map(len, sentences)))
