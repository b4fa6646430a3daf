"""What a BERT's settings, parameters and tokens are called in Hugging Face's layout."""

import numpy as np

from seqjax.data.codec import Codec

SHAPE = {
    "num_layers": "num_hidden_layers",
    "hidden_size": "hidden_size",
    "embed_size": "hidden_size",
    "num_heads": "num_attention_heads",
    "ff_size": "intermediate_size",
    "max_positions": "max_position_embeddings",
    "norm_epsilon": "layer_norm_eps",
}
FIXED = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "type_vocab_size": 2,
    "is_decoder": False,
}
_BLOCK = {
    "attention/query": "attention.self.query",
    "attention/key": "attention.self.key",
    "attention/value": "attention.self.value",
    "attention/output": "attention.output.dense",
    "norms_0": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "norms_2": "output.LayerNorm",
}
_LAYERS = {
    "body/norm": "bert.embeddings.LayerNorm",
    "body/pooler": "bert.pooler.dense",
    "transform": "cls.predictions.transform.dense",
    "norm": "cls.predictions.transform.LayerNorm",
    "next_sentence": "cls.seq_relationship",
    "output": "classifier",
}
BY_WORD = {
    "embedding/rows": "bert.embeddings.word_embeddings.weight",
    "head/table/rows": "cls.predictions.decoder.weight",
    "head/bias/rows": "cls.predictions.bias",
}


def names_of(num_layers: int) -> dict[tuple[str, ...], str]:
    """Each parameter's name there. A `kernel` is stored transposed."""
    layers = _LAYERS | {
        f"body/stack/blocks_{n}/{ours}": f"bert.encoder.layer.{n}.{theirs}"
        for n in range(num_layers)
        for ours, theirs in _BLOCK.items()
    }
    names = BY_WORD | {
        "body/inputs/positions": "bert.embeddings.position_embeddings.weight",
        "body/segments": "bert.embeddings.token_type_embeddings.weight",
    }
    for ours, theirs in layers.items():
        weight = "scale" if theirs.endswith("LayerNorm") else "kernel"
        names |= {f"{ours}/{weight}": f"{theirs}.weight", f"{ours}/bias": f"{theirs}.bias"}
    return {tuple(ours.split("/")): theirs for ours, theirs in names.items()}


def converted(path: tuple[str, ...], name: str, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A parameter in the other layout, either way. `rows` puts its words in the other order."""
    if name in BY_WORD.values():
        return x[rows]
    return x.T if path[-1] == "kernel" else x


def token_places(codec: Codec) -> np.ndarray:
    """Our id of each of the checkpoint's tokens."""
    assert codec.tokenizer.wordpiece
    return codec.vocabulary.encode(codec.tokenizer.wordpiece.pieces)
