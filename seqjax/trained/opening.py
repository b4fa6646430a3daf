"""From a path to the model that it holds. Each kind imports only what it needs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqjax import custom, schema
from seqjax.allocator import keep_freed_memory
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.schema import VECTOR_MODELS

if TYPE_CHECKING:
    from seqjax.trained.mixture import Mixture
    from seqjax.vectors.space import WordVectors

Source = str | os.PathLike[str]


def load(workdir: Source, stride: int | None = None, trust_code: bool = False) -> Any:
    """The best model of a run, finished or not, or the model in an ARPA file.

    `stride` replaces a Transformer's `eval.stride`.
    `trust_code` lets a run's own model or head run.
    """
    keep_freed_memory()
    path = Path(workdir).expanduser()
    config = None if path.is_file() else RunFolder(path).config()
    name = config.model.name if config else "arpa"
    if config and custom.files_of(config) and not trust_code:
        raise InputError(
            f"{path} has Python code of its own, which loading would run; if you trust it, "
            "add --trust-code, or trust_code=True"
        )
    if stride is not None and name != "transformer":
        raise InputError(f"a stride has no effect on {path}, which holds no Transformer")
    if name in VECTOR_MODELS:
        from seqjax.trained.word_vectors import TrainedVectors

        return TrainedVectors(RunFolder(path))
    if name in ("arpa", "ngram"):
        from seqjax.trained.ngrams import ArpaModel, TrainedNGrams

        return ArpaModel(path) if name == "arpa" else TrainedNGrams(RunFolder(path))
    if name in schema.TRANSLATORS:
        from seqjax.trained.translator import TrainedTranslator

        return TrainedTranslator(RunFolder(path))
    if name == "tag_hmm":
        from seqjax.trained.labellers import TrainedHMM

        return TrainedHMM(RunFolder(path))
    if name in schema.LABELLERS:
        from seqjax.trained.encoders import TrainedLabeller

        return TrainedLabeller(RunFolder(path))
    if name in schema.PRETRAINERS:
        from seqjax.trained.pretrained import TrainedBERT, TrainedELMo

        return (TrainedELMo if name == "elmo" else TrainedBERT)(RunFolder(path))
    if name in schema.REGRESSORS:
        from seqjax.trained.regressor import TrainedRegressor

        return TrainedRegressor(RunFolder(path))
    from seqjax.trained.language_model import TrainedModel

    return TrainedModel(RunFolder(path), stride)


def load_vectors(source: Source, trust_code: bool = False) -> "WordVectors":
    """The word vectors of a run folder, or of a word2vec, GloVe or fastText file."""
    from seqjax.formats.word_vectors import read_vectors

    if not Path(source).expanduser().is_dir():
        return read_vectors(source)
    model = load(source, trust_code=trust_code)
    if model.config.model.name not in VECTOR_MODELS:
        raise model.lacks("is no model of word vectors")
    return model.vectors


def text_model(model: Any) -> Any:
    """The model, if it is a language model."""
    if not hasattr(model, "score_ids"):
        raise model.lacks("is no language model")
    return model


def mix(models: Sequence[Any], fit: Source | None = None) -> "Mixture":
    """A mixture of language models, each loaded or named by its path.

    The weights are fitted on the source `fit`: by default, the first run's `data.valid`.
    """
    from seqjax.trained.mixture import Mixture

    loaded = [text_model(load(m) if isinstance(m, str | os.PathLike) else m) for m in models]
    named = (model.config.data.valid for model in loaded if hasattr(model, "config"))
    if not (fit := fit or next(filter(None, named), None)):
        raise InputError("no run names a data.valid, so give a text to fit the mixture on (--fit)")
    return Mixture(loaded, fit)
