"""Learning to turn a source into a target."""

import logging
from typing import Any

import numpy as np

from seqjax import files, schema
from seqjax.data.packing import Batcher, Rows, capacities_for
from seqjax.data.parallel import Parallel, load_parallel
from seqjax.data.word_paths import WordPaths
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.tasks.base import Task, prefixed, subset
from seqjax.tasks.translating import Translating, encode

log = logging.getLogger(__name__)

_SAMPLES, _MAPS, _MAP_TOKENS = 8, 3, 30


class Translation(Task):
    """Any encoder-decoder with any head. During training, validation decodes greedily."""

    load = staticmethod(load_parallel)

    def __init__(self, config: schema.Config, data: Parallel, paths: WordPaths | None) -> None:
        super().__init__(config, data, paths)
        self.use = Translating(config, data.source, data.target, data.length_ratio, paths)
        self.module, limit = self.use.module, config.train.seq_len
        fits = np.maximum(data.train.sources.lengths, data.train.targets.lengths) <= limit
        if not fits.any():
            raise InputError(f"every training pair is longer than train.seq_len={limit}")
        self._too_long = int((~fits).sum())
        if self._too_long:
            log.warning(
                f"{self._too_long:,} training pairs are longer than train.seq_len={limit}, and are "
                "left out"
            )
        sides = [side.take(np.flatnonzero(fits)) for side in data.train]
        self.batcher = Batcher(Rows(sides, capacities_for(sides)), config.train)
        lengths = {}
        # What cannot be scored is refused before training.
        for split, pairs in data.splits.items():
            sources, targets = zip(*pairs, strict=True)
            encode(data.source, sources)
            lengths[split] = encode(data.target, targets).lengths
        self._subset = [
            data.splits["valid"][n] for n in subset(lengths["valid"], config.train.eval_tokens)
        ]

    def validate(self, params: Any) -> dict[str, float]:
        scores, outputs = self.use.evaluate(params, self._subset, 1)
        self._sample = f"{self._subset[0][0]} → {outputs[0]}"
        shown = ("loss", "perplexity", "bleu", "chrf", "accuracy")
        return prefixed("valid", {name: scores[name] for name in shown})

    def sample(self, params: Any) -> str:
        return self._sample

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for split in ("valid", "test"):
            pairs = self.data.splits[split]
            scores, outputs = self.use.evaluate(params, pairs, self.config.eval.beam_size)
            result |= prefixed(split, scores)
        files.write_text(folder.translations_file, "".join(f"{line}\n" for line in outputs))
        shown = np.unique(np.linspace(0, len(pairs) - 1, _SAMPLES).astype(int))
        samples = [[*pairs[n], outputs[n]] for n in shown]
        sources, _, outputs = map(list, zip(*samples, strict=True))
        sizes = np.maximum(
            self.data.source.encode(sources).lengths, self.data.target.encode(outputs).lengths
        )
        short = np.flatnonzero(sizes <= max(_MAP_TOKENS, sizes.min()))[:_MAPS]
        maps = self.use.attention(
            params, *([texts[n] for n in short] for texts in (sources, outputs))
        )
        files.write_json(folder.exhibits_file, {"translations": samples, "attention": maps})
        counts = {"too_long_pairs": self._too_long, "half_empty_pairs": self.data.half_empty}
        return result | prefixed("train", counts | {"padding": self.batcher.rows.padding})
