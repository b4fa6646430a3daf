"""What every trained model offers. JAX is imported only when the parameters are wanted."""

import functools
import inspect
import logging
from collections.abc import Iterable
from typing import Any

from seqjax import custom
from seqjax.data.codec import Codec, clean
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.schema import COUNTED_MODELS, REGRESSORS
from seqjax.trained.opening import Source

log = logging.getLogger(__name__)


class Trained:
    """The best parameters of a run, with all that is needed to use them.

    Attributes:
      config: the run's `seqjax.schema.Config`.
      result: the content of result.json, or None if the run has not ended.
      vocabulary: its `words` and their training `counts`, by id.
    """

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.config = custom.stored(folder.config(), folder.path)
        self.result = folder.result()
        if not (folder.latest_step() or folder.ngrams.exists() or folder.hmm_file.exists()):
            raise InputError(f"{folder.path} has no checkpoint yet")
        if (status := (self.result or {}).get("status", "unfinished")) != "finished":
            log.warning(
                "Warning: %s is %s; its best checkpoint so far is used", folder.path, status
            )
        folder.check_files()
        if self.config.model.name not in REGRESSORS:
            self.codec = Codec.load(self.config.data, folder.path)
            self.tokenizer, self.vocabulary = self.codec.tokenizer, self.codec.vocabulary

    @functools.cached_property
    def params(self) -> Any:
        """The parameters of the Flax `module`."""
        if self.config.model.name in COUNTED_MODELS:
            raise self.lacks("is counted, and has no Flax parameters; see its `model`")
        from seqjax import devices
        from seqjax.training.checkpoints import Checkpoints

        devices.cache_programs()
        with Checkpoints(self.folder.checkpoints, read_only=True) as checkpoints:
            return checkpoints.best()

    def evaluate(self, source: Source) -> dict[str, float]:
        """Exact metrics on any source that `data.test` could name."""
        raise self.lacks("gives no probabilities of text; try `seqjax vectors RUN evaluate FILE`")

    def predict(self, lines: str | Iterable[str], **options: Any) -> Any:
        """An output for each line, in order. A single string gives a single output."""
        if unknown := options.keys() - inspect.signature(self.answer).parameters.keys():
            raise self.lacks(f"has no option {min(unknown)}")
        given = [lines] if isinstance(lines, str) else list(lines)
        texts = [clean(line).strip(" \r\n") for line in given]
        outputs = iter(self.answer([text for text in texts if text.strip()], **options))
        answers = [next(outputs) if text.strip() else self.nothing(**options) for text in texts]
        return answers[0] if isinstance(lines, str) else answers

    def answer(self, lines: list[str]) -> list[Any]:
        """`predict`, for lines that are not empty."""
        raise self.lacks("predicts nothing; try `seqjax eval`, `generate` or `vectors`")

    def nothing(self, **options: Any) -> Any:
        """The output for an empty line."""
        return ""

    def export(self, path: Source, format: str | None = None) -> None:
        """Writes the model in another program's format."""
        raise self.lacks("has no format to export to")

    def lacks(self, what: str) -> InputError:
        """The error for something that this kind of model cannot do."""
        return InputError(
            f"{self.folder.path} holds model.name={self.config.model.name}, which {what}"
        )
