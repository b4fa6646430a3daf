"""Using a classifier or a tagger: from inputs to labels, and from examples to scores."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqjax import schema
from seqjax.data.codec import Codec
from seqjax.data.framing import Encode, Framed, frame_texts, frame_words
from seqjax.data.labelled import Example, Scheme
from seqjax.data.packing import scoring_batches
from seqjax.data.vocabulary import EOS_ID
from seqjax.data.wordpiece import CLS
from seqjax.errors import InputError
from seqjax.models.elmo import BiLM
from seqjax.models.encoders.decomposable import Decomposable
from seqjax.models.encoders.labeller import Labeller
from seqjax.models.encoders.recurrent import RecurrentEncoder
from seqjax.models.encoders.transformers import BERT, CausalEncoder
from seqjax.tasks.inference import each, exactly
from seqjax.tasks.judging import Inputs, judge, number
from seqjax.tasks.makers import stack_maker


def encoder_maker(model: schema.Model, pairs: bool = False) -> Callable[..., Any]:
    """Given the embedding table, makes the encoder that a config describes."""
    shared: dict[str, Any] = {
        "make_stack": stack_maker(model),
        "max_positions": model.max_positions,
    }
    if model.encoder == "bert":
        return functools.partial(BERT, epsilon=model.norm_epsilon, **shared)
    if model.encoder == "gpt":
        return functools.partial(CausalEncoder, positions=model.positions, **shared)
    if model.encoder == "decomposable":
        if not pairs:
            raise InputError("model.encoder=decomposable needs pairs of texts")
        return functools.partial(Decomposable, hidden_size=model.hidden_size)
    names = ("cell", "hidden_size", "num_layers", "bidirectional", "embed_size")
    options = {name: getattr(model, name) for name in names}
    if model.encoder == "elmo":
        options["make_elmo"] = functools.partial(BiLM, model.elmo_size, model.elmo_layers)
    return functools.partial(RecurrentEncoder, pairs=pairs, **options)


class Labelling:
    """Any encoder, with its codec and its labels."""

    def __init__(self, config: schema.Config, codec: Codec, scheme: Scheme) -> None:
        self.config, self.codec, self.scheme, model = config, codec, scheme, config.model
        width = model.elmo_size if model.encoder == "elmo" else model.embed_size or 0
        body = encoder_maker(model, scheme.pairs)
        self.module = Labeller(
            (len(codec.vocabulary), width), body, len(scheme.labels), scheme.tagging
        )
        self._log_probs = exactly(self.module, "log_probs")

    def frame(self, inputs: Inputs, encode: Encode | None = None) -> Framed:
        encode = encode or self.codec.encode
        encoder, limit = self.config.model.encoder, self.config.train.seq_len
        opener = self.codec.vocabulary.ids[CLS] if encoder == "bert" else EOS_ID
        if self.scheme.tagging:
            return frame_words(encode, opener, inputs, limit, last=encoder == "gpt")
        return frame_texts(encode, opener, inputs, limit)

    def log_probs(self, params: Any, framed: Framed) -> np.ndarray:
        """[labelled things, labels], in their order."""
        ids, places = framed.ids, framed.places
        found = each(functools.partial(self._log_probs, params), scoring_batches(ids, places))
        log_probs_NL = np.empty((len(places.values), len(self.scheme.labels)))
        for (*_, order), log_probs_BEL in found:
            log_probs_NL[order.ids[order.real]] = log_probs_BEL[order.real]
        return log_probs_NL

    def evaluate(
        self, params: Any, examples: Sequence[Example]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The scores, and the confusion matrix."""
        framed = self.frame([example.inputs for example in examples])
        log_probs_NL, (true_N, _) = self.log_probs(params, framed), number(self.scheme, examples)
        known = np.flatnonzero(true_N < len(self.scheme.labels))
        scores, matrix = judge(self.scheme, examples, log_probs_NL.argmax(1))
        loss = float(-log_probs_NL[known, true_N[known]].sum() / max(len(known), 1))
        return scores | {"loss": loss, "too_long": framed.too_long}, matrix
