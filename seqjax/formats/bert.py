"""Reading a BERT in Hugging Face's layout: config.json, safetensors and a tokenizer."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import regex
import safetensors

from seqjax import files
from seqjax.config import Settings
from seqjax.data.codec import Codec
from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import EOS, UNK, Vocabulary
from seqjax.data.wordpiece import SPECIAL, WordPieces, wordpiece_model
from seqjax.errors import InputError, require
from seqjax.folder import Weights
from seqjax.formats.bert_layout import BY_WORD, FIXED, SHAPE, converted, names_of, token_places

_WANTED = ["config.json", "tokenizer*.json", "vocab.txt", "model*.safetensors"]


class Checkpoint:
    """A folder, or a model on the Hugging Face Hub. Nothing is unpickled."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, Path(name).expanduser()
        local = self.folder.is_dir()
        if not local:
            self._download(["config.json"])
        self.config = self._json("config.json")
        for key, value in FIXED.items():
            found = self.config.get(key, value if "num_hidden_layers" in self.config else None)
            if found != value:
                raise InputError(
                    f"{name} is not a BERT that seqjax can read: its {key} is {found}, not {value}"
                )
        if not local:
            self._download(_WANTED)
        self.files = sorted(self.folder.glob("model*.safetensors"))
        if not self.files:
            raise InputError(
                f"{name} has no model.safetensors; pickled weights are not read, so save it again "
                "with transformers"
            )

    @property
    def settings(self) -> Settings:
        """The config keys that the checkpoint decides."""
        config = {"layer_norm_eps": 1e-12} | self.config
        if missing := [key for key in SHAPE.values() if key not in config]:
            raise InputError(f"the config.json of {self.name} lacks {missing[0]}")
        shape = {f"model.{ours}": config[theirs] for ours, theirs in SHAPE.items()}
        return shape | {
            "model.encoder": "bert",
            "data.tokenizer": "wordpiece",
            "data.lowercase": self.codec.tokenizer.lowercase,
            "data.bpe_size": max(260, len(self.codec.vocabulary)),
        }

    @functools.cached_property
    def codec(self) -> Codec:
        """Its vocabulary has the checkpoint's order, but that `[SEP]` and `[UNK]` come first."""
        try:
            pieces = WordPieces(self._tokenizer_json())
        except Exception as error:  # tokenizers raises a bare Exception.
            raise InputError(
                f"{self.name} has no WordPiece tokenizer with BERT's special tokens ({error})"
            ) from None
        words = list(dict.fromkeys([EOS, UNK, *pieces.pieces]))
        tokenizer = Tokenizer("wordpiece", bool(pieces.options.get("lowercase")), wordpiece=pieces)
        return Codec(tokenizer, Vocabulary(words, np.zeros(len(words))))

    def digest(self) -> str:
        digest = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def weights(self) -> Weights:
        """By their paths in our modules. The encoder must be whole; the heads may be absent."""
        tensors: dict[str, Any] = {}
        try:
            for file in self.files:
                with safetensors.safe_open(file, "flax") as stored:
                    names = stored.keys()
                    tensors |= {_modern(name): stored.get_tensor(name) for name in names}
        except safetensors.SafetensorError as error:
            raise InputError(f"the weights of {self.name} are damaged: {error}") from None
        if (words := tensors.get(BY_WORD["embedding/rows"])) is not None:
            tensors.setdefault(BY_WORD["head/table/rows"], words)
        rows = np.argsort(token_places(self.codec), kind="stable")[: len(self.codec.vocabulary)]
        weights = {}
        for path, name in names_of(self.config["num_hidden_layers"]).items():
            if name not in tensors and name.startswith(("bert.embeddings", "bert.encoder")):
                raise InputError(f"{self.name} lacks the weights {name}")
            if name in tensors and path[0] != "output":
                x = np.asarray(tensors[name], np.float32)
                if name in BY_WORD.values() and len(x) <= rows.max():
                    raise InputError(
                        f"the tokenizer of {self.name} has more tokens than {name} has rows"
                    )
                weights[path] = converted(path, name, x, rows)
        return weights

    def _tokenizer_json(self) -> bytes:
        options = self._json("tokenizer_config.json")
        if (path := self.folder / "tokenizer.json").exists():
            pieces = WordPieces(path.read_bytes())
            if missing := set(SPECIAL) - set(pieces.native) or not pieces.options:
                raise ValueError(f"it lacks {missing}")
            return pieces.model
        return wordpiece_model(
            (self.folder / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n"),
            lowercase=options.get("do_lower_case", True),
            strip_accents=options.get("strip_accents"),
            handle_chinese_chars=options.get("tokenize_chinese_chars", True),
        )

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(files.read_json(self.folder / name))
        except FileNotFoundError:
            if name == "config.json":
                raise InputError(
                    f"{self.name} is neither a run folder nor a checkpoint: it has no {name}"
                ) from None
            return {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.folder / name} is damaged: {error}") from None

    def _download(self, patterns: list[str]) -> None:
        """A mistyped path is not sent to the Hub."""
        first = Path(self.name).parts[0]
        if not regex.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", self.name) or Path(first).exists():
            raise InputError(f"{self.name}: no such file or folder")
        hub = require("huggingface_hub", "hub")
        try:
            with require("huggingface_hub.utils", "hub").disable_progress_bars():
                self.folder = Path(hub.snapshot_download(self.name, allow_patterns=patterns))
        except Exception as error:  # Its errors have no common base.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{self.name} is no folder, and the Hugging Face Hub does not give it: {cause}"
            ) from None


def _modern(name: str) -> str:
    name = regex.sub(r"\.beta$", ".bias", regex.sub(r"\.gamma$", ".weight", name))
    return f"bert.{name}" if name.startswith(("embeddings.", "encoder.", "pooler.")) else name
