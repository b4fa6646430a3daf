"""What every language model offers, whatever gives its probabilities."""

import itertools
import logging
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from seqjax.data.codec import clean
from seqjax.data.corpus import MANY_UNKNOWN, encode
from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import EOS, UNK, UNK_ID, Vocabulary
from seqjax.errors import InputError
from seqjax.tasks.perplexity import Scored, summarise
from seqjax.trained.opening import Source

log = logging.getLogger(__name__)


class TextModel:
    """Scores and continues text. A word outside the vocabulary is `<unk>`, with its probability."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary

    def evaluate(self, source: Source) -> dict[str, float]:
        """Exact metrics on any source that `data.test` could name."""
        ids, characters = encode(os.fspath(source), self.tokenizer, self.vocabulary)
        _warn_of_unknown(ids)
        return summarise(self.score_ids(ids), self.vocabulary.counts, characters)

    def score(self, text: str) -> list[tuple[str, float]]:
        """Each token of a text, with an `<eos>` for each line, and its natural log-probability."""
        if not (tokens := self._tokens(clean(text).removesuffix("\n") + "\n")):
            return []
        scored = self.score_ids(self.vocabulary.encode(tokens))
        words = [self.vocabulary.words[index] for index in scored.targets]
        return list(zip(words, scored.log_prob.tolist(), strict=True))

    def score_lines(self, lines: Iterable[str]) -> list[dict[str, Any]]:
        """Each line's `log_prob` as a text of its own, and its `tokens`, `<eos>` included."""
        lines = lines.removesuffix("\n").split("\n") if isinstance(lines, str) else lines
        each = [[*self._tokens(clean(line).rstrip("\r\n")), EOS] for line in lines]
        if not each:
            return []
        edges = np.cumsum([0, *map(len, each)])
        scored = self.score_ids(self.vocabulary.encode(itertools.chain(*each)), edges)
        _warn_of_unknown(scored.targets)
        name = "log_prob" if scored.normalised else "log_score"
        sums = np.add.reduceat(scored.log_prob, edges[:-1])
        return [{name: x, "tokens": len(line)} for x, line in zip(sums.tolist(), each, strict=True)]

    def generate(
        self,
        prompt: str | Sequence[str] = "",
        length: int = 100,
        *,
        temperature: float = 1.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int = 0,
        one_line: bool = False,
    ) -> Any:
        """The prompt with `length` more tokens. A list of prompts is one batch, and gives a list.

        Args:
          prompt: the start of a text.
          length: the number of new tokens, line ends included.
          temperature: divides the log-probabilities. 0 always takes the likeliest token.
          top_k: samples among this many likeliest tokens; 0 among all.
          top_p: samples among the fewest likeliest tokens that hold this much probability.
          seed: decides the draws.
          one_line: stops before the first line end.
        """
        from seqjax.decoding.sampling import Sampling

        rules = {
            "the length must be from 1 to a million": 1 <= length <= 10**6,
            "the temperature must be finite, and 0 or more": 0 <= temperature < math.inf,
            "top-k must be 0 (off) or more": top_k >= 0,
            "top-p must be above 0, and at most 1": 0 < top_p <= 1,
            "the seed must be from 0 up to 2**31": 0 <= seed < 2**31,
        }
        if broken := next((rule for rule, holds in rules.items() if not holds), None):
            raise InputError(broken)
        prompts = [prompt] if isinstance(prompt, str) else list(prompt)
        given, known = list(map(self._tokens, prompts)), self.vocabulary.ids
        if unknown := [token for token in itertools.chain(*given) if token not in known]:
            log.warning("Read as %s: %s", UNK, " ".join(list(dict.fromkeys(unknown))[:10]))
        choose = Sampling()
        if temperature > 1e-30:
            top = min(top_k, len(known)) or None, float(top_p) if top_p < 1 else None
            choose = Sampling(float(temperature), *top)
        ids = list(map(self.vocabulary.encode, given))
        rows = self.continue_ids(ids, length, choose, seed, one_line) if ids else []
        texts = []
        for text, tokens, row in zip(prompts, given, rows, strict=True):
            whole = self.tokenizer.text([*tokens, *(self.vocabulary.words[index] for index in row)])
            start = text if self.tokenizer.lossless else text.rstrip(" \t")
            texts.append(start + whole[len(self.tokenizer.text(tokens)) :])
        return texts[0] if isinstance(prompt, str) else texts

    def score_ids(self, ids: np.ndarray, edges: np.ndarray | None = None) -> Scored:
        """Scores one text, or each of the lines between `edges` by itself."""
        raise NotImplementedError

    def continue_ids(self, prompts: list[np.ndarray], *options: Any) -> list[np.ndarray]:
        """See `seqjax.tasks.generation.Generator`."""
        raise InputError("this kind of model scores text, but does not generate it")

    def _tokens(self, text: str) -> list[str]:
        return [token for coded in self.tokenizer([clean(text)]) for token in coded.tolist()]


def _warn_of_unknown(ids: np.ndarray) -> None:
    if (share := np.mean(ids == UNK_ID)) > MANY_UNKNOWN:
        log.warning(f"Warning: {share:.0%} of the tokens are unknown, so the scores say little")
