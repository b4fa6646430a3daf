"""Predicting the next token."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from seqjax import custom, schema
from seqjax.data import batches
from seqjax.data.corpus import Corpus
from seqjax.data.scoring import Window
from seqjax.data.vocabulary import Vocabulary
from seqjax.data.word_paths import WordPaths
from seqjax.decoding.sampling import Sampling
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.layers.table import Table
from seqjax.models.body import Body
from seqjax.models.feedforward import FeedForward
from seqjax.models.gpt import GPT
from seqjax.models.language_model import LanguageModel
from seqjax.models.ngram import estimate
from seqjax.models.rnn import RNN
from seqjax.tasks.base import Task
from seqjax.tasks.generation import Generator
from seqjax.tasks.makers import head_maker, stack_maker
from seqjax.tasks.perplexity import final_scores, perplexity
from seqjax.tasks.proposal import propose
from seqjax.tasks.scorer import Scorer

_BODIES = {"rnn": RNN, "feedforward": FeedForward}


def build_model(
    config: schema.Config, vocabulary: Vocabulary, paths: WordPaths | None
) -> LanguageModel:
    """The model that a config describes."""
    model = config.model
    return LanguageModel(
        embedding_shape=(len(vocabulary), model.embed_size or model.hidden_size),
        make_body=_body_maker(model, config.train.seq_len),
        make_head=head_maker(config.head, vocabulary.counts, model.hidden_size, paths),
        tie_weights=bool(model.tie_weights),
    )


def _body_maker(model: schema.Model, context: int) -> Callable[[Table], Body]:
    if model.name != "transformer":
        body = custom.load(model.custom, Body) if model.custom else _BODIES[model.name]
        return custom.with_fields(body, dataclasses.asdict(model))
    stack = stack_maker(model)
    return functools.partial(GPT, make_stack=stack, positions=model.positions, context=context)


def window_of(config: schema.Config, stride: int | None = None) -> Window | None:
    """The sliding window in which a model scores and generates, if its context is fixed."""
    if config.model.name != "transformer":
        return None
    window = Window(config.train.seq_len, (config.eval.stride or 0) if stride is None else stride)
    if not 1 <= window.stride <= window.context:
        raise InputError(f"the stride must be from 1 to train.seq_len, which is {window.context}")
    return window


def generator_for(module: LanguageModel, window: Window | None) -> Generator:
    """What continues prompts with this model."""
    return Generator(
        lambda params, *inputs: module.apply({"params": params}, *inputs, method="predict"),
        functools.partial(module.apply, {}, method="initial_cache"),
        window,
    )


def text_batcher(config: schema.Config, corpus: Corpus) -> batches.Sequential:
    """Refuses a text that does not fill a batch."""
    train, ids = config.train, corpus.splits["train"]
    if len(ids) < train.batch_size * train.seq_len:
        raise InputError(
            f"{config.data.train} is too short: its {len(ids):,} training tokens "
            f"(data.tokenizer={config.data.tokenizer}) do not fill one batch of "
            f"train.batch_size={train.batch_size} by train.seq_len={train.seq_len}"
        )
    batcher = batches.Random if train.batching == "random" else batches.Sequential
    return batcher(ids, train.batch_size, train.seq_len)


class LanguageModelling(Task):
    """Any body with any head."""

    def __init__(self, config: schema.Config, corpus: Corpus, paths: WordPaths | None) -> None:
        super().__init__(config, corpus, paths)
        self.batcher = text_batcher(config, corpus)
        self.module = module = build_model(config, corpus.vocabulary, paths)
        window = window_of(config)
        self._scorer, self._generator = Scorer(module, window), generator_for(module, window)
        self._proposal = None
        if config.head.noise == "ngram":
            size = len(corpus.vocabulary)
            self._proposal = estimate(corpus.splits["train"], size, config.head.noise_order)

    def batches(self, steps: np.ndarray, seed: int) -> batches.Batch:
        batch, count = self.batcher(steps, seed), self.config.head.num_samples or 0
        if not self._proposal:
            return batch
        noise = (
            propose(self._proposal, inputs, targets, count, np.random.default_rng([seed, step, 1]))
            for step, inputs, targets in zip(steps, batch.inputs, batch.targets, strict=True)
        )
        return batch._replace(noise=batches.Noise(*map(np.stack, zip(*noise, strict=True))))

    def sample(self, params: Any) -> str | None:
        if not (length := self.config.eval.sample_tokens):
            return None
        (ids,) = self._generator(params, [np.zeros(0, np.int32)], length, Sampling(1.0))
        return self.data.tokenizer.text(self.data.vocabulary.words[index] for index in ids)

    def validate(self, params: Any) -> dict[str, float]:
        limit = self.config.train.eval_tokens
        log_prob = self._scorer(params, self.data.splits["valid"], limit).log_prob
        return {"valid/loss": float(-log_prob.mean()), "valid/perplexity": perplexity(log_prob)}

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        return final_scores(self.data, functools.partial(self._scorer, params))
