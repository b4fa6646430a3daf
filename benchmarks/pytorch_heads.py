"""The peers of `benchmarks.heads`, each in an eager form and in a form for a CUDA graph.

The eager form computes and updates only what a batch reaches, with `SparseAdam` where rows are
looked up. That takes data-dependent shapes, which a graph cannot capture. The graphed form computes
the same loss with static shapes under `torch.compile`, and updates with fused dense Adam.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.pytorch_steps import GPU, apply_gradients, compiled, on_device, repeat_step
from benchmarks.timing import Work, zipf_counts, zipf_ids

IGNORE_INDEX = -100
"""The target that `F.cross_entropy` ignores."""


class _Head(NamedTuple):
    """The mean loss of hidden states [N, D] and targets [N], and the parameters."""

    compute_loss: Callable[[Tensor, Tensor], Tensor]
    params: list[Tensor]
    has_sparse_gradients: bool = False


def _build_full(counts: np.ndarray, width: int, static: bool) -> _Head:
    layer = nn.Linear(width, len(counts))

    def compute_loss(h: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(layer(h), y)

    return _Head(compiled(compute_loss) if static else compute_loss, [*layer.parameters()])


def _build_adaptive(
    counts: np.ndarray, width: int, static: bool, cutoffs: list[int], shrink: float
) -> _Head:
    layer = nn.AdaptiveLogSoftmaxWithLoss(width, len(counts), cutoffs, shrink, head_bias=True)

    def compute_masked_loss(h: Tensor, y: Tensor) -> Tensor:
        clusters = sum(y >= cutoff for cutoff in cutoffs)
        head_targets = torch.where(clusters == 0, y, cutoffs[0] + clusters - 1)
        total = F.cross_entropy(layer.head(h), head_targets, reduction="sum")
        for index, tail in enumerate(layer.tail):
            targets = torch.where(clusters == index + 1, y - cutoffs[index], IGNORE_INDEX)
            total = total + F.cross_entropy(tail(h), targets, reduction="sum")
        return total / len(y)

    compute_loss = compiled(compute_masked_loss) if static else lambda h, y: layer(h, y).loss
    return _Head(compute_loss, [*layer.parameters()])


def _build_class(counts: np.ndarray, width: int, static: bool) -> _Head:
    """Eagerly, each class has a layer, and Adam skips those that a batch does not reach."""
    size = math.ceil(math.sqrt(len(counts)))
    starts = range(0, len(counts), size)
    top = nn.Linear(width, len(starts))
    layers = nn.ModuleList(nn.Linear(width, min(size, len(counts) - start)) for start in starts)

    def compute_loss(h: Tensor, y: Tensor) -> Tensor:
        y, order = y.sort()
        h = h[order]
        present, sizes = (part.tolist() for part in (y // size).unique(return_counts=True))
        parts = zip(present, h.split(sizes), (y % size).split(sizes), strict=True)
        within = sum(F.cross_entropy(layers[c](x), t, reduction="sum") for c, x, t in parts)
        return F.cross_entropy(top(h), y // size) + within / len(y)

    if not static:
        return _Head(compute_loss, [*top.parameters(), *layers.parameters()])

    pad_sequence = nn.utils.rnn.pad_sequence
    weights_CSD = nn.Parameter(pad_sequence([layer.weight for layer in layers], True).detach())
    bias_CS = nn.Parameter(pad_sequence([layer.bias for layer in layers], True, -1e30).detach())

    def compute_gathered_loss(h: Tensor, y: Tensor) -> Tensor:
        classes = y // size
        logits_NS = (weights_CSD[classes] * h[:, None]).sum(2) + bias_CS[classes]
        return F.cross_entropy(top(h), classes) + F.cross_entropy(logits_NS, y % size)

    return _Head(compiled(compute_gathered_loss), [*top.parameters(), weights_CSD, bias_CS])


def _build_tables(row_count: int, width: int, sparse: bool) -> tuple[nn.Embedding, nn.Embedding]:
    table, bias = (nn.Embedding(row_count, size, sparse=sparse) for size in (width, 1))
    nn.init.uniform_(table.weight, -0.05, 0.05)
    nn.init.constant_(bias.weight, -np.log(row_count))
    return table, bias


def _build_huffman(counts: np.ndarray, width: int, static: bool, branches: np.ndarray) -> _Head:
    """Eagerly, only the nodes of each path are scored, with no padding."""
    table, bias = _build_tables(len(counts) - 1, width, sparse=not static)
    levels = [branches[: len(counts)]]
    while (levels[-1] >= 0).any():
        levels.append(np.where(levels[-1] < 0, -1, branches[len(counts) + levels[-1] // 2]))
    paths = torch.tensor(np.stack(levels[:-1], 1), dtype=torch.long)

    def compute_branch_losses(h: Tensor, path_branches: Tensor) -> Tensor:
        nodes, sides = path_branches // 2, path_branches % 2
        logits = (table(nodes) * h).sum(-1) + bias(nodes)[..., 0]
        return F.binary_cross_entropy_with_logits(logits, sides.float(), reduction="none")

    def compute_loss(h: Tensor, y: Tensor) -> Tensor:
        paths_NL = paths[y]
        positions, depths = (paths_NL >= 0).nonzero(as_tuple=True)
        losses = compute_branch_losses(h.index_select(0, positions), paths_NL[positions, depths])
        return losses.sum() / len(y)

    def compute_padded_loss(h: Tensor, y: Tensor) -> Tensor:
        paths_NL = paths[y]
        losses_NL = compute_branch_losses(h[:, None], paths_NL.clamp(min=0))
        return (losses_NL * (paths_NL >= 0)).sum() / len(y)

    selected = compiled(compute_padded_loss) if static else compute_loss
    return _Head(selected, [table.weight, bias.weight], not static)


def _build_sampled(
    counts: np.ndarray, width: int, static: bool, name: str, num_samples: int
) -> _Head:
    table, bias = _build_tables(len(counts), width, sparse=not static)
    q = torch.tensor(counts**0.75 / (counts**0.75).sum())
    cumulative, log_kq = q.cumsum(0)[:-1], (num_samples * q).log().float()

    def draw_noise() -> Tensor:
        return torch.searchsorted(
            cumulative, torch.rand(num_samples, dtype=q.dtype, device=q.device)
        )

    def compute_loss(h: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        ids, sizes = torch.cat([y, noise]), [len(y), num_samples]
        (rows, noise_rows), (b, noise_b) = table(ids).split(sizes), bias(ids)[:, 0].split(sizes)
        if name != "negative":
            noise_b = noise_b - log_kq[noise]
        target, others = (h * rows).sum(1) + b, torch.addmm(noise_b, h, noise_rows.T)
        if name == "importance":
            others = others.masked_fill_(noise == y[:, None], -1e30)
            return F.cross_entropy(torch.cat([target[:, None], others], 1), torch.zeros_like(y))
        if name == "nce":
            target = target - log_kq[y]
        return (F.softplus(-target).sum() + F.softplus(others).sum()) / len(y)

    selected = compiled(compute_loss) if static else compute_loss
    return _Head(lambda h, y: selected(h, y, draw_noise()), [table.weight, bias.weight], not static)


def _build_head(
    name: str, counts: np.ndarray, width: int, static: bool, **options: object
) -> _Head:
    exact_builders = {
        "full": _build_full,
        "adaptive": _build_adaptive,
        "class": _build_class,
        "huffman": _build_huffman,
    }
    if name in exact_builders:
        return exact_builders[name](counts, width, static, **options)
    return _build_sampled(counts, width, static, name, **options)


@on_device
def build_head_steps(
    name: str, num_words: int, width: int, target_count: int, graphed: bool, **options: object
) -> Work:
    """Returns steps of a head alone: forward, backward (to the hidden states too) and Adam."""
    head = _build_head(name, zipf_counts(num_words), width, graphed, **options)
    if head.has_sparse_gradients:
        optimizer = torch.optim.SparseAdam(head.params)
    else:
        optimizer = torch.optim.Adam(head.params, fused=True, capturable=graphed and GPU)
    batches = [(targets,) for targets in torch.tensor(zipf_ids(num_words, 64, target_count))]
    hidden = (0.1 * torch.randn(target_count, width)).requires_grad_()

    def run_step(targets: Tensor) -> Tensor:
        loss = apply_gradients(head.compute_loss(hidden, targets), optimizer)
        hidden.grad = None
        return loss

    return repeat_step(run_step, batches, graphed=graphed)
