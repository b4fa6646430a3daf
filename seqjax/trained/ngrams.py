"""An n-gram model, from a run or from anyone's ARPA file. Only generation imports JAX."""

import functools
import logging
from pathlib import Path
from typing import Any

import numpy as np

from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import EOS_ID, Vocabulary
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.formats.arpa import read_arpa, write_arpa
from seqjax.formats.content import plain_suffix
from seqjax.formats.stored_ngrams import stored_ngrams
from seqjax.models.ngram import NGramModel
from seqjax.tasks.perplexity import Scored, score_ngrams
from seqjax.trained.base import Trained
from seqjax.trained.opening import Source
from seqjax.trained.text_model import TextModel

log = logging.getLogger(__name__)


class NGrams(TextModel):
    """Its `model` is a `seqjax.models.ngram.NGramModel`."""

    model: NGramModel

    def score_ids(self, ids: np.ndarray, edges: np.ndarray | None = None) -> Scored:
        return score_ngrams(self.model, ids)

    def continue_ids(self, prompts: list[np.ndarray], *options: Any) -> list[np.ndarray]:
        return self._generator(None, prompts, *options)

    def export(self, path: Source, format: str | None = None) -> None:
        """Writes an ARPA file. A last suffix such as .gz compresses it."""
        path = Path(path).expanduser()
        if (format or plain_suffix(path)[1:]) != "arpa":
            raise InputError(f"an n-gram model is exported as ARPA: end {path} in .arpa")
        write_arpa(self.model, self.vocabulary.words, path)
        if self.tokenizer.kind != "whitespace" or self.tokenizer.lowercase:
            log.warning("An ARPA file has no tokenizer: give it text that is cut as this run's was")

    @functools.cached_property
    def _generator(self) -> Any:
        import jax
        import jax.numpy as jnp

        from seqjax.tasks.generation import Generator

        def step(_: None, recent_BN: jax.Array, ids_BT: jax.Array) -> tuple[jax.Array, jax.Array]:
            recent_BN = jnp.concatenate([recent_BN, ids_BT], axis=1)[:, -self.model.order :]
            shape = jax.ShapeDtypeStruct((len(ids_BT), self.model.num_words), np.float32)
            look_up = lambda x: self.model.log_probs(np.asarray(x)).astype(np.float32)  # noqa: E731
            return jax.pure_callback(look_up, shape, recent_BN), recent_BN

        return Generator(step, lambda rows: jnp.full((rows, self.model.order), EOS_ID, jnp.int32))


class TrainedNGrams(NGrams, Trained):
    """A run of `lm_ngram`."""

    def __init__(self, folder: RunFolder) -> None:
        self.model = stored_ngrams(folder.ngrams)
        super().__init__(folder)


class ArpaModel(NGrams):
    """Text is cut at white space. The file has no counts, so there is no unigram baseline."""

    def __init__(self, source: Source) -> None:
        try:
            self.model, words = read_arpa(source)
        except InputError as error:
            hint = "expected a run folder or an ARPA file: " * ("not an ARPA" in str(error))
            raise InputError(f"{hint}{error}") from None
        self.tokenizer = Tokenizer("whitespace")
        self.vocabulary = Vocabulary(words, [0] * len(words))
        for note in self.model.notes:
            log.warning("%s", note)
