"""Learning a vector for each word: by predicting its neighbours, or by fitting their counts."""

import functools
import logging
import math
import time
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from seqjax import devices, kernels, schema
from seqjax.data import device_batches
from seqjax.data.building import advice
from seqjax.data.cache import chunks
from seqjax.data.cooccurrence import CellBatcher
from seqjax.data.corpus import Corpus
from seqjax.data.vocabulary import FIRST_WORD, UNK_ID, Vocabulary
from seqjax.data.windows import WindowBatcher, keep_chances
from seqjax.data.word_paths import WordPaths
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.formats.stored_vectors import store_vectors
from seqjax.layers.subwords import SubwordEmbedding
from seqjax.layers.table import Table, uniform
from seqjax.models.glove import GloVe
from seqjax.models.word2vec import CBOW, SkipGram
from seqjax.tasks.base import Task, prefixed
from seqjax.tasks.makers import head_maker
from seqjax.vectors.evaluation import read_evaluation
from seqjax.vectors.space import WordVectors
from seqjax.vectors.subwords import Subwords, ngram_buckets, rows_of

log = logging.getLogger(__name__)

DEVICE_MEMORY_FRACTION = 0.25
"""The training data is kept on the device if it fits in this fraction of the free memory."""
SCORED_SHAPE = (16, 32)
"""The tiles and the centres of a batch of held-out text."""


class Predictor:
    """Skip-gram, CBOW or fastText for a vocabulary: the module, its vectors and its scores."""

    def __init__(
        self, config: schema.Config, vocabulary: Vocabulary, paths: WordPaths | None
    ) -> None:
        self.model, self.words = config.model, vocabulary.words
        self.window, width = config.model.window, int(config.model.embed_size or 0)
        self.chances = keep_chances(vocabulary.counts, config.data.subsample)
        # A model meets each word as often as subsampling leaves it, and never meets a line end.
        raw = vocabulary.counts * (np.arange(len(vocabulary)) >= FIRST_WORD)
        counts = raw * self.chances
        self._log_unigram = np.log(np.maximum(counts / counts.sum(), 1e-30), dtype=np.float32)
        start, sampled = uniform(1 / width), config.head.name in schema.SAMPLED_HEADS
        inputs: Callable[[], nn.Module] = functools.partial(Table, (len(counts), width), start)
        self._plain = self.module = (CBOW if self.model.name == "cbow" else SkipGram)(
            inputs,
            # As in word2vec, noise follows the counts before subsampling.
            head_maker(config.head, raw if sampled else counts, width, paths),
            self.window,
            predict_centres=config.head.name == "huffman",
        )
        if self.model.name == "fasttext":
            sizes = self.model.min_n, self.model.max_n
            offsets, buckets = ngram_buckets(self.words[FIRST_WORD:], *sizes, self.model.buckets)
            if not len(buckets):
                raise InputError(f"no word is long enough for model.min_n={self.model.min_n}")
            # Only buckets in use get a row. In order of first use, a word's rows lie together.
            self._buckets = buckets[np.sort(np.unique(buckets, return_index=True)[1])]
            rows = rows_of(buckets, self._buckets, self.model.buckets)
            lists = np.append([0] * FIRST_WORD, offsets), rows
            inputs = functools.partial(
                SubwordEmbedding, *lists, counts / counts.sum(), width, start
            )
            self.module = self._plain.clone(make_inputs=inputs)
        self._score = jax.jit(
            functools.partial(self._plain.apply, baseline_V=self._log_unigram, method="score")
        )

    def vectors(self, params: Any) -> WordVectors:
        inputs, words = jax.device_get(params["inputs"]), self.words[FIRST_WORD:]
        if self.model.name != "fasttext":
            return WordVectors(words, inputs["rows"][FIRST_WORD:])
        model, table = self.model, inputs["ngrams"]["rows"]
        subwords = Subwords(model.min_n, model.max_n, model.buckets, table, self._buckets)
        means = subwords.vectors(words, inputs["words"]["rows"][FIRST_WORD:])
        return WordVectors(words, means, subwords)

    def score(self, params: Any, ids: np.ndarray, limit: int = 0) -> dict[str, float]:
        """Exact metrics on the pairs of a text, or of about `limit` of its tokens.

        The text is subsampled as in training, but in the same way whatever the seed.
        """
        table = np.pad(self.vectors(params).vectors, ((FIRST_WORD, 0), (0, 0)))
        variables = {"params": params | {"inputs": {"rows": jax.device_put(table)}}}
        batcher = WindowBatcher(ids, self.chances, *SCORED_SHAPE, self.window)
        steps = math.ceil(batcher.steps_per_epoch * min((limit or len(ids)) / len(ids), 1))
        batches = batcher(np.arange(steps), seed=0)
        with jax.default_matmul_precision("highest"):
            self._score(variables, batches.ids[0]).block_until_ready()
            start = time.perf_counter()
            sums = np.array([self._score(variables, ids_GM) for ids_GM in batches.ids], np.float64)
        log_prob, unigram, pairs = sums.sum(0).tolist()
        if not pairs:
            raise InputError("the held-out text has no line with two words of the vocabulary")
        tokens = round(batches.tokens.sum(dtype=np.float64))
        with np.errstate(over="ignore"):
            return {
                "perplexity": float(np.exp(-log_prob / pairs)),
                "loss": -log_prob / pairs,
                "tokens": tokens,
                "pairs": pairs,
                "unigram_perplexity": math.exp(-unigram / pairs),
                "tokens_per_second": tokens / (time.perf_counter() - start),
            }


class Factoriser:
    """GloVe for a vocabulary: the module and its vectors."""

    def __init__(self, config: schema.Config, vocabulary: Vocabulary) -> None:
        self.words, model = vocabulary.words, config.model
        self.module = GloVe(len(vocabulary), int(model.embed_size or 0), model.x_max)

    def vectors(self, params: Any) -> WordVectors:
        own, context = np.hsplit(np.asarray(params["table"]["rows"])[FIRST_WORD:], 2)
        return WordVectors(self.words[FIRST_WORD:], own + context)


class _VectorTask(Task):
    averages_loss = False
    learner: Predictor | Factoriser

    def __init__(self, config: schema.Config, corpus: Corpus, paths: WordPaths | None) -> None:
        super().__init__(config, corpus, paths)
        ids = corpus.splits["train"]
        known = (chunk[chunk != UNK_ID] >= FIRST_WORD for chunk in chunks([ids]))
        if not any(np.any(words[1:] & words[:-1]) for words in known):
            raise InputError(f"no line of data.train has two known words: {advice(config.data)}")
        self._sets = {PurePath(s).name.split(".")[0]: read_evaluation(s) for s in config.eval.sets}
        if len(self._sets) < len(config.eval.sets):
            raise InputError("the files of eval.sets need different names, up to the first dot")

    def build_device_batches(self, steps: np.ndarray, seed: int, step_capacity: int) -> Any:
        if kernels.resolve_implementation() != "gpu":
            return None
        batcher = _get_device_batcher(self.batcher)
        return batcher(steps, seed, step_capacity) if batcher else None

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        vectors = self.learner.vectors(params)
        scores: dict[str, Any] = {}
        store_vectors(vectors, folder.vectors_file)
        for name, items in self._sets.items():
            found = items.score(vectors, self.config.eval.limit)
            kept = {k: v for k, v in found.items() if k in _REPORTED and v is not None}
            scores |= prefixed(f"eval/{name}", kept)
        return scores


_REPORTED = ("accuracy", "spearman", "coverage")


@functools.lru_cache(maxsize=1)  # The tasks of a sweep keep one copy of the data on the device.
def _get_device_batcher(
    batcher: WindowBatcher | CellBatcher,
) -> device_batches.DeviceBatcher | None:
    """Returns the device counterpart of `batcher`, or None if its data is too large."""
    max_bytes = int(DEVICE_MEMORY_FRACTION * devices.free_memory())
    device_batcher = (
        device_batches.DeviceCellBatcher(batcher)
        if isinstance(batcher, CellBatcher)
        else device_batches.DeviceWindowBatcher(batcher, max_bytes)
    )
    if device_batcher.max_index > device_batches.MAX_INDEX:
        reason = f"its indices reach {device_batcher.max_index:,}, beyond the range of int32"
    elif device_batcher.min_bytes > max_bytes:
        reason = (
            f"it needs {device_batcher.min_bytes / 1e9:,.1f} GB, more than "
            f"{DEVICE_MEMORY_FRACTION:.0%} of the device's free memory"
        )
    else:
        return device_batcher
    log.warning("Warning: the batches of data.train are built on the host, because %s", reason)
    return None


class Prediction(_VectorTask):
    """Skip-gram, CBOW and fastText."""

    learner: Predictor

    def __init__(self, config: schema.Config, corpus: Corpus, paths: WordPaths | None) -> None:
        super().__init__(config, corpus, paths)
        ids, train = corpus.splits["train"], config.train
        self.learner = Predictor(config, corpus.vocabulary, paths)
        self.module = self.learner.module
        shape = train.batch_size, train.seq_len, config.model.window
        self.batcher = WindowBatcher(ids, self.learner.chances, *shape)

    def validate(self, params: Any) -> dict[str, float]:
        found = self.learner.score(params, self.data.splits["valid"], self.config.train.eval_tokens)
        return prefixed("valid", {key: found[key] for key in ("loss", "perplexity")})

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        scores: dict[str, Any] = {}
        for split in (split for split in self.data.splits if split != "train"):
            scores |= prefixed(split, self.learner.score(params, self.data.splits[split]))
        return scores | super().finish(params, folder)


class Cooccurrence(_VectorTask):
    """GloVe."""

    def __init__(self, config: schema.Config, corpus: Corpus, paths: WordPaths | None) -> None:
        super().__init__(config, corpus, paths)
        self.learner, self.validates = Factoriser(config, corpus.vocabulary), False
        self.module, train = self.learner.module, config.train
        self.batcher = CellBatcher(corpus, config.model.window, train.batch_size, train.seq_len)
