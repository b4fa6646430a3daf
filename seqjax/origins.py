"""Where starting weights come from: one of our runs, a BERT checkpoint, or word vectors."""

import contextlib
import functools
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqjax import schema
from seqjax.config import Settings, flatten, show
from seqjax.errors import InputError
from seqjax.folder import SOURCE_FOLDER, RunFolder, Weights
from seqjax.schema import Config

if TYPE_CHECKING:
    from seqjax.data.codec import Codec


_TOKENIZER = (
    "data.tokenizer",
    "data.lowercase",
    "data.bpe_size",
    "data.min_count",
    "data.max_vocab",
)
_SHAPE = (
    *("num_layers", "hidden_size", "embed_size", "cell", "residual", "num_heads", "ff_size"),
    *("positions", "norm", "order", "bidirectional", "reverse_source", "peeky", "attention"),
    *("encoder", "max_positions", "norm_epsilon", "elmo_layers", "elmo_size"),
)
_VECTOR_WORDS = 100_000
_TRANSFERS = {
    "bert": schema.BERTS,
    "bert_pretrain": schema.BERTS,
    "transformer": ("bert_finetune",),
    "elmo": schema.RNN_LABELLERS,
    "vectors": schema.RNN_LABELLERS,
}
"""What each kind of origin can start, besides another run of its own kind."""


class Origin:
    """A source of starting weights.

    Attributes:
      kind: a run's `model.name`, `bert` for a checkpoint, or `vectors`.
      codecs: the tokenizers and vocabularies that its weights belong to, the target's first.
        Word vectors have none, but words that a new vocabulary should have.
      tied: whether its head shares the embeddings.
    """

    kind: str
    tied = False

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    @property
    def digest(self) -> str:
        """A hash that changes when the weights do."""
        raise NotImplementedError

    @property
    def codecs(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def settings(self, model: str) -> Settings:
        """The keys that it decides for a run of this model."""
        raise NotImplementedError

    def weights(self, config: Config) -> Weights:
        raise NotImplementedError


class RunOrigin(Origin):
    def __init__(self, name: str, folder: RunFolder) -> None:
        super().__init__(name)
        self.folder, self.config = folder, folder.config()
        self.kind, self.tied = self.config.model.name, bool(self.config.model.tie_weights)
        folder.check_files()
        if not folder.latest_step():
            raise InputError(f"{name} has no checkpoint to start from")

    @functools.cached_property
    def digest(self) -> str:
        losses = [row.get("valid/loss") for row in self.folder.metrics()]
        identity = (
            self.folder.latest_step(),
            (self.folder.provenance() or {}).get("data_hash"),
            losses,
        )
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]

    @functools.cached_property
    def codecs(self) -> tuple["Codec", ...]:
        from seqjax.data.codec import Codec

        folders = self.folder.path, self.folder.path / SOURCE_FOLDER
        return tuple(Codec.load(self.config.data, path) for path in folders if path.exists())

    def settings(self, model: str) -> Settings:
        own, shape = flatten(self.config), self.config.model
        found = {key: own[key] for key in (*_TOKENIZER, "data.shared_vocabulary")}
        if self.kind == "elmo" and model != "elmo":
            elmo = {"model.elmo_layers": shape.num_layers, "model.elmo_size": shape.hidden_size}
            return found | elmo | {"model.encoder": "elmo"}
        found |= {f"model.{key}": own[f"model.{key}"] for key in _SHAPE}
        if self.kind == "transformer" and model == "transformer":
            return found | {"train.seq_len": own["train.seq_len"]}
        if self.kind == "transformer":
            return found | {"model.encoder": "gpt", "model.max_positions": own["train.seq_len"]}
        return found

    def weights(self, config: Config) -> Weights:
        """Without those of a head that means other things by them, or of other labels."""
        from flax.traverse_util import flatten_dict

        from seqjax.training.checkpoints import Checkpoints

        with Checkpoints(self.folder.checkpoints, read_only=True) as checkpoints:
            weights = flatten_dict(checkpoints.best())
        heads = {self.config.head.name, config.head.name}
        if self.config.model.tie_weights:
            weights["head", "table", "rows"] = weights["embedding", "rows"]
        unlike = self.config.head != config.head and not heads <= {"full", "importance", "nce"}
        dropped = ("output", "head") if unlike else ("output",)
        return {path: x for path, x in weights.items() if path[0] not in dropped}


class VectorOrigin(Origin):
    kind = "vectors"

    def __init__(self, name: str) -> None:
        from seqjax.trained.opening import load_vectors

        super().__init__(name)
        self.vectors = load_vectors(name)

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.vectors.vectors.tobytes()).hexdigest()[:16]

    def settings(self, model: str) -> Settings:
        return {"model.embed_size": self.vectors.vectors.shape[1]}

    @functools.cached_property
    def codecs(self) -> tuple[Any, ...]:
        return None, tuple(self.vectors.words[:_VECTOR_WORDS])

    def rows(self, words: list[str]) -> np.ndarray:
        """The vector of each word, or of its lower case. Other words get small random ones."""
        known = self.vectors
        rows = np.random.default_rng(0).normal(
            0, known.vectors.std() / 4, (len(words), known.vectors.shape[1])
        )
        spellings = {word.lower(): word for word in reversed(known.words)}
        for row, word in enumerate(words):
            found = word if word in known else spellings.get(word.lower(), known.subwords and word)
            with contextlib.suppress(InputError):  # It may share no n-gram with a known word.
                rows[row] = known[found] if found else rows[row]
        return rows.astype(np.float32)


class CheckpointOrigin(Origin):
    kind = "bert"

    def __init__(self, name: str) -> None:
        from seqjax.formats.bert import Checkpoint

        super().__init__(name)
        self.checkpoint = Checkpoint(name)
        self.tied = self.checkpoint.config.get("tie_word_embeddings", True)

    @functools.cached_property
    def digest(self) -> str:
        return self.checkpoint.digest()

    @functools.cached_property
    def codecs(self) -> tuple["Codec", ...]:
        return (self.checkpoint.codec,)

    def settings(self, model: str) -> Settings:
        return self.checkpoint.settings

    def weights(self, config: Config) -> Weights:
        weights = self.checkpoint.weights()
        keeps_bias = config.head.name in ("full", "importance", "nce")
        return {path: x for path, x in weights.items() if path[0] != "head" or keeps_bias}


def origin_name(config: Config) -> str | None:
    return config.model.pretrained or config.train.init_from


def open_origin(name: str) -> Origin:
    """A run folder, a vector file, a checkpoint's folder, or else a name on the Hub."""
    folder = RunFolder(Path(name).expanduser())
    if folder.path.is_file() or "://" in name:
        return VectorOrigin(name)
    if not folder.provenance_file.exists():
        return CheckpointOrigin(name)
    is_vectors = folder.config().model.name in schema.VECTOR_MODELS
    return VectorOrigin(name) if is_vectors else RunOrigin(name, folder)


def inherited(settings: Settings, chosen: frozenset[str], origin: Origin) -> Settings:
    """The settings, with those that the origin decides. Refuses one that the user set otherwise."""
    model = settings["model.name"]
    if model != origin.kind and model not in _TRANSFERS.get(origin.kind, ()):
        names = {"bert": "a BERT checkpoint", "vectors": "word vectors"}
        held = names.get(origin.kind, f"model.name={origin.kind}")
        raise InputError(f"{origin} holds {held}, from which model.name={model} cannot start")
    decided = origin.settings(model)
    for key in sorted(chosen & decided.keys()):
        if settings[key] is not None and show(settings[key]).lower() != show(decided[key]):
            raise InputError(
                f"{key} cannot be {show(settings[key])}: {origin} has {show(decided[key])}"
            )
    if model in schema.BERTS and "train.seq_len" not in chosen:
        decided = decided | {
            "train.seq_len": min(settings["train.seq_len"], decided["model.max_positions"])
        }
    if settings["model.tie_weights"] is None and settings["head.name"] in schema.FLAT_HEADS:
        decided = decided | {"model.tie_weights": origin.tied and model not in schema.LABELLERS}
    return settings | decided
