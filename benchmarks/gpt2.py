"""A training step of GPT-2: tied weights, no dropout, bfloat16, and AdamW with clipping."""

from typing import NamedTuple

from benchmarks.language_model import training_steps
from benchmarks.timing import Work

LEARNING_RATE, WEIGHT_DECAY, BETA2, CLIP_NORM = 1e-4, 0.1, 0.95, 1.0


class Shape(NamedTuple):
    """The sizes of the model and of a batch. The defaults are GPT-2 124M's."""

    num_layers: int = 12
    width: int = 768
    num_heads: int = 12
    num_words: int = 50_257
    batch_size: int = 32
    seq_len: int = 1024


def build_steps(shape: Shape) -> Work:
    """Returns seqjax's steps, in dispatches of about the duration that the training loop uses."""
    settings = {
        "model.name": "transformer",
        "model.num_layers": shape.num_layers,
        "model.hidden_size": shape.width,
        "model.num_heads": shape.num_heads,
        "model.tie_weights": True,
        "train.batch_size": shape.batch_size,
        "train.seq_len": shape.seq_len,
        "train.batching": "random",
        "train.dtype": "bfloat16",
        "optim.learning_rate": LEARNING_RATE,
        "optim.weight_decay": WEIGHT_DECAY,
        "optim.beta2": BETA2,
        "optim.clip_norm": CLIP_NORM,
    }
    return training_steps(shape.num_words, settings, 2, accelerator_size=4)


def build_peer_steps(shape: Shape) -> Work:
    """Returns PyTorch's steps."""
    from benchmarks.pytorch_gpt2 import build_training

    return build_training(shape)
