"""Writing a BERT as a folder that `transformers` loads."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from seqjax import files, schema
from seqjax.data.codec import Codec
from seqjax.errors import InputError
from seqjax.folder import Weights
from seqjax.formats.bert_layout import BY_WORD, FIXED, SHAPE, converted, names_of, token_places

_MARK = "exported_by"
_FILES = {
    "model.safetensors",
    "config.json",
    "tokenizer_config.json",
    "vocab.txt",
    "tokenizer.json",
}


def export(
    path: Path, weights: Weights, model: schema.Model, codec: Codec, architecture: str, **more: Any
) -> None:
    """Writes a folder that `transformers` loads. It replaces no folder but an earlier export.

    `more` goes into its config.json.
    """
    pieces = codec.tokenizer.wordpiece
    if not pieces:
        raise InputError(
            f"BERT's layout needs data.tokenizer=wordpiece, and this run has {codec.tokenizer.kind}"
        )
    rows, tensors = token_places(codec), {}
    for ours, name in names_of(model.num_layers).items():
        if ours in weights:
            x = np.asarray(weights[ours], np.float32)
            tensors[name] = np.ascontiguousarray(converted(ours, name, x, rows))
    if untied := BY_WORD["head/table/rows"] in tensors:
        tensors["cls.predictions.decoder.bias"] = tensors[BY_WORD["head/bias/rows"]].copy()
    config = {theirs: getattr(model, ours) for ours, theirs in SHAPE.items()} | FIXED | more
    config |= {
        "architectures": [architecture],
        "vocab_size": len(rows),
        "tie_word_embeddings": not untied,
    }
    config["hidden_dropout_prob"] = model.dropout
    config["attention_probs_dropout_prob"] = model.attention_dropout
    config |= {"pad_token_id": pieces.native.index("[PAD]"), _MARK: "seqjax"}
    options = {
        "tokenizer_class": "BertTokenizer",
        "do_lower_case": bool(pieces.options.get("lowercase")),
        "strip_accents": pieces.options.get("strip_accents"),
        "tokenize_chinese_chars": pieces.options.get("handle_chinese_chars", True),
        "model_max_length": model.max_positions,
    }
    with files.replacing_folder(path, _is_export) as folder:
        safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        files.write_json(folder / "config.json", config)
        files.write_json(folder / "tokenizer_config.json", options)
        files.write_text(folder / "vocab.txt", "".join(f"{piece}\n" for piece in pieces.native))
        (folder / "tokenizer.json").write_bytes(pieces.model)


def _is_export(folder: Path) -> bool:
    is_whole = {path.name for path in folder.iterdir()} == _FILES
    return is_whole and _MARK.encode() in (folder / "config.json").read_bytes()
