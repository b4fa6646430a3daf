"""A run of a classifier or a tagger: what all have, and the counted one."""

import os
from typing import Any

import numpy as np

from seqjax.data.labelled import Scheme
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.tasks import hmm
from seqjax.tasks.judging import Inputs, named
from seqjax.trained.base import Trained
from seqjax.trained.opening import Source


class Labeller(Trained):
    """A line is a text, two texts with a tab between them, or words with spaces between them."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self.scheme = Scheme(**folder.task())
        self.labels = self.scheme.labels

    def _inputs(self, lines: list[str]) -> Inputs:
        if self.scheme.tagging:
            return [line.split() for line in lines]
        if not self.scheme.pairs:
            return [[line] for line in lines]
        if wrong := next((line for line in lines if line.count("\t") != 1), None):
            raise InputError(
                f"this model labels pairs, and {wrong[:40]!r} is not two texts with a tab between "
                "them"
            )
        return [line.split("\t") for line in lines]

    def _lines(self, predicted_N: np.ndarray, inputs: Inputs) -> list[Any]:
        return [
            " ".join(" ".join(labels).splitlines())
            for labels in named(self.scheme, predicted_N, inputs)
        ]


class TrainedHMM(Labeller):
    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self.model = hmm.stored_hmm(folder)

    def answer(self, lines: list[str]) -> list[Any]:
        inputs = self._inputs(lines)
        return self._lines(hmm.tag(self.model, self.config.data, inputs), inputs) if lines else []

    def evaluate(self, source: Source) -> dict[str, Any]:
        examples = self.scheme.read(os.fspath(source), self.config.data)
        return hmm.evaluate(self.model, self.config.data, self.scheme, examples)[0]
