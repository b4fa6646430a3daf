"""A run of an encoder-decoder."""

import math
import os
from typing import Any

from seqjax.data.codec import Codec
from seqjax.data.parallel import read_pairs
from seqjax.errors import InputError
from seqjax.folder import SOURCE_FOLDER, RunFolder
from seqjax.tasks.translating import Translating, encode
from seqjax.trained.base import Trained
from seqjax.trained.opening import Source


class TrainedTranslator(Trained):
    """Its `vocabulary` is the target's."""

    translates = True

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        source = Codec.load(self.config.data, folder.path / SOURCE_FOLDER)
        ratio = folder.task()["length_ratio"]
        self._use = Translating(self.config, source, self.codec, ratio, folder.word_paths())
        self.module = self._use.module

    def answer(
        self,
        lines: list[str],
        beam_size: int | None = None,
        length_penalty: float | None = None,
        n_best: int | None = None,
    ) -> list[Any]:
        """Each line's translation, or with `n_best` a list of dicts of a `text` and its `score`."""
        settings, wanted = self.config.eval, 1 if n_best is None else n_best
        beam_size = max(settings.beam_size, wanted) if beam_size is None else beam_size
        penalty = settings.length_penalty if length_penalty is None else length_penalty
        if not 1 <= wanted <= beam_size <= 1024:
            raise InputError(
                "the beam size must be from 1 to 1,024, and n-best from 1 to the beam size"
            )
        if not 0 <= penalty < math.inf:
            raise InputError("the length penalty must be 0 or more")
        found = self._use.search(
            self.params, encode(self._use.source, lines), beam_size, penalty, wanted
        )
        lists = [
            [{"text": self.codec.decode(ids), "score": score} for ids, score in best]
            for best in found
        ]
        return lists if n_best else [best[0]["text"] for best in lists]

    def nothing(self, n_best: int | None = None, **options: Any) -> Any:
        return [] if n_best else ""

    def evaluate(self, source: Source, target: Source | None = None) -> dict[str, Any]:
        """The scores on a table of pairs, or on two aligned files."""
        pairs = read_pairs(
            os.fspath(source),
            os.fspath(target) if target else None,
            self.config.data,
            self.folder.task()["columns"],
        )
        return self._use.evaluate(self.params, pairs, self.config.eval.beam_size)[0]
