"""The peer of `benchmarks.gpt2`, with the optimizations of nanoGPT.

These are `torch.compile` on the whole model and loss, autocast, one product for queries, keys and
values, fused attention, fused AdamW, and a vocabulary padded to a multiple of 128.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks import gpt2
from benchmarks.pytorch_steps import apply_gradients, autocast, compiled, on_device, repeat_step
from benchmarks.timing import Work, zipf_ids


class _Block(nn.Module):
    def __init__(self, width: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.attention_norm = nn.LayerNorm(width)
        self.attention_input = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x_BTD: Tensor) -> Tensor:
        parts = self.attention_input(self.attention_norm(x_BTD)).chunk(3, dim=2)
        q, k, v = (part.unflatten(2, (self.num_heads, -1)).transpose(1, 2) for part in parts)
        attended_BHTK = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x_BTD = x_BTD + self.attention_output(attended_BHTK.transpose(1, 2).flatten(2))
        return x_BTD + self.feed_forward(x_BTD)


class _GPT2(nn.Module):
    def __init__(self, shape: gpt2.Shape) -> None:
        super().__init__()
        self.embedding = nn.Embedding(128 * math.ceil(shape.num_words / 128), shape.width)
        self.positions = nn.Parameter(torch.empty(shape.seq_len, shape.width))
        blocks = (_Block(shape.width, shape.num_heads) for _ in range(shape.num_layers))
        self.stack = nn.Sequential(*blocks, nn.LayerNorm(shape.width))
        for param in self.parameters():
            if param.ndim == 2:
                nn.init.normal_(param, std=0.02)

    def forward(self, inputs_BT: Tensor, targets_BT: Tensor) -> Tensor:
        hidden_BTD = self.stack(self.embedding(inputs_BT) + self.positions)
        logits_BTV = F.linear(hidden_BTD, self.embedding.weight)
        return F.cross_entropy(logits_BTV.flatten(0, 1), targets_BT.flatten())


@on_device
def build_training(shape: gpt2.Shape) -> Work:
    """Returns whole training steps on batches that are already on the device."""
    model = _GPT2(shape)
    params, compute_loss = list(model.parameters()), compiled(model)
    optimizer = torch.optim.AdamW(
        params, gpt2.LEARNING_RATE, (0.9, gpt2.BETA2), weight_decay=gpt2.WEIGHT_DECAY, fused=True
    )
    texts = torch.tensor(zipf_ids(shape.num_words, 16, shape.batch_size, shape.seq_len + 1))
    batches = [(ids[:, :-1].contiguous(), ids[:, 1:].contiguous()) for ids in texts]

    def run_step(inputs_BT: Tensor, targets_BT: Tensor) -> Tensor:
        with autocast("bfloat16"):
            loss = compute_loss(inputs_BT, targets_BT)
        return apply_gradients(loss, optimizer, gpt2.CLIP_NORM)

    return repeat_step(run_step, batches, gpu_step_count=16)
