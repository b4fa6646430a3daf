"""Using a translator: from lines to translations, and from pairs to scores."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from seqjax import schema
from seqjax.data.codec import Codec
from seqjax.data.packed import Packed
from seqjax.data.packing import Rows, capacities_for, lay, widths_for
from seqjax.data.parallel import SPARE_TOKENS, Pair
from seqjax.data.ragged import Ragged
from seqjax.data.vocabulary import EOS_ID
from seqjax.data.word_paths import WordPaths
from seqjax.decoding.beam import Hypotheses, beam_search
from seqjax.errors import InputError
from seqjax.metrics.translation import translation_scores
from seqjax.models.seq2seq.rnn import RecurrentTranslator
from seqjax.models.seq2seq.transformer import TransformerTranslator
from seqjax.models.seq2seq.translator import Translator
from seqjax.tasks.inference import each, exactly
from seqjax.tasks.makers import head_maker, stack_maker
from seqjax.tasks.perplexity import perplexity

MAX_TOKENS = 4096
"""The longest text that is translated or scored."""
_SEARCHED = 2560
"""A batch of a search has about this many source tokens, counted once for each hypothesis."""
_SWITCHES = ("num_layers", "bidirectional", "reverse_source", "peeky", "attention")


class Translating:
    """A translator with its two codecs. Each shape of batch is compiled once."""

    def __init__(
        self,
        config: schema.Config,
        source: Codec,
        target: Codec,
        length_ratio: float,
        paths: WordPaths | None,
    ) -> None:
        self.config, self.source, self.target, self.ratio = config, source, target, length_ratio
        model, width = config.model, config.model.embed_size or 0
        body: Any = functools.partial(TransformerTranslator, make_stack=stack_maker(model))
        if model.name == "translate_rnn":
            switches = {name: getattr(model, name) for name in ("cell", "hidden_size", *_SWITCHES)}
            body = functools.partial(RecurrentTranslator, **switches)
        self.module = Translator(
            source_words=None if config.data.shared_vocabulary else len(source.vocabulary),
            embedding_shape=(len(target.vocabulary), width),
            make_body=body,
            make_head=head_maker(config.head, target.vocabulary.counts, width, paths),
            tie_weights=bool(model.tie_weights),
        )
        self._score = exactly(self.module, "score")
        self._search = jax.jit(self._beam, static_argnums=2)

    def search(
        self, params: Any, sources: Ragged, beam_size: int, length_penalty: float, n_best: int = 1
    ) -> list[list[tuple[np.ndarray, float]]]:
        """The best outputs of each source, with their scores. Sources go in batches by length."""
        widths = widths_for(sources.lengths, 16)
        order, batches = np.argsort(sources.lengths, kind="stable"), []
        for width in np.unique(widths).tolist():
            alike = order[widths[order] == width]
            size = min(max(1, _SEARCHED // (width * beam_size)), 1 << (len(alike) - 1).bit_length())
            for first in range(0, len(alike), size):
                some = alike[first : first + size]
                members = Ragged.of(some, np.arange(size) < len(some))
                source = lay(sources, width, members)
                limits_B = np.int32(self._limit(source.real.sum(1)) * members.lengths)
                batches.append((some, (source, limits_B)))
        found: list[Any] = [None] * len(sources)
        options = beam_size, np.float32(length_penalty), n_best
        for (some, _), (tokens_BKL, scores_BK) in each(
            lambda x: self._search(params, x[1], *options), batches
        ):
            for index, tokens_KL, scores_K in zip(some, tokens_BKL, scores_BK, strict=False):
                best = zip(tokens_KL, scores_K[:n_best].tolist(), strict=False)
                found[index] = [
                    (ids[ids != EOS_ID], score) for ids, score in best if score > -math.inf
                ]
        return found

    def translate(self, params: Any, lines: Sequence[str], beam_size: int) -> list[str]:
        """The best translation of each line. An empty line stays empty."""
        options = beam_size, self.config.eval.length_penalty
        found = self.search(params, encode(self.source, lines), *options)
        return [
            self.target.decode(best[0][0]) if line and best else ""
            for line, best in zip(lines, found, strict=True)
        ]

    def evaluate(
        self, params: Any, pairs: Sequence[Pair], beam_size: int
    ) -> tuple[dict[str, Any], list[str]]:
        """The scores of every pair, and the translations."""
        lines, references = zip(*pairs, strict=True)
        sides = encode(self.source, lines), encode(self.target, references)
        batches = Rows(sides, capacities_for(sides)).batches()
        scored = each(functools.partial(self._score, params), batches)
        log_prob = np.concatenate([x[batch[1].real] for batch, x in scored], dtype=np.float64)
        outputs = self.translate(params, lines, beam_size)
        exact = {"perplexity": perplexity(log_prob), "loss": float(-log_prob.mean())}
        counts = {"tokens": len(log_prob), "examples": len(pairs)}
        scores = translation_scores(outputs, references, self.config.eval.lowercase)
        return scores | exact | counts, outputs

    def attention(
        self, params: Any, lines: Sequence[str], outputs: Sequence[str]
    ) -> list[dict[str, Any]]:
        """For each pair, the last layer's attention from output to source, averaged over heads."""
        sides = encode(self.source, lines), encode(self.target, outputs)
        alone = Ragged.singles(np.arange(len(lines)))
        batch = tuple(lay(side, side.lengths.max(), alone) for side in sides)
        apply = functools.partial(self.module.apply, method="hidden", mutable="intermediates")
        sown = flatten_dict(jax.jit(apply)({"params": params}, batch)[1])
        # In a Transformer, only a block's `cross` looks at the source.
        last = max(
            (path for path in sown if path[-2] != "attention"),
            default=None,
            key=lambda p: (len(str(p)), p),
        )
        if last is None:
            return []
        return [
            {
                "source": self.source.tokens(source),
                "output": self.target.tokens(output),
                "weights": weights_TS[: len(output), : len(source)].round(3).tolist(),
            }
            for source, output, weights_TS in zip(
                *sides, np.float64(sown[last][0]).mean(1), strict=True
            )
        ]

    def _limit(self, lengths: Any) -> Any:
        return np.minimum(np.ceil(self.ratio * lengths).astype(int) + SPARE_TOKENS, MAX_TOKENS)

    def _beam(
        self, params: Any, batch: tuple[Packed, jax.Array], beam_size: int, *more: Any
    ) -> Hypotheses:
        apply, (source, limits_B) = functools.partial(self.module.apply, {"params": params}), batch
        capacity = int(self._limit(source.ids.shape[1]))
        with jax.default_matmul_precision("highest"):
            context, state = apply(source, beam_size, capacity, method="start")
            step = functools.partial(apply, context, method="step")
            return beam_search(step, state, limits_B, capacity, beam_size, *more)


def encode(codec: Codec, lines: Sequence[str]) -> Ragged:
    """Refuses a line that would exhaust the memory."""
    ids = codec.encode(lines)
    if len(ids) and ids.lengths.max() > MAX_TOKENS:
        raise InputError(
            f"{lines[int(ids.lengths.argmax())][:40]!r}… has {ids.lengths.max():,} tokens, and the "
            f"limit is {MAX_TOKENS:,}; give one sentence a line"
        )
    return ids
