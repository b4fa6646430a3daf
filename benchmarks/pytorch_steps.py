"""What the PyTorch peers share: the device, precision, the update, CUDA graphs and the loop."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from benchmarks.timing import Work

Step = Callable[..., Tensor]
"""Trains on the tensors of one batch, and returns the detached loss."""

torch.set_flush_denormal(True)  # As XLA does. Denormal numbers would slow the peer several times.
GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
if GPU:
    torch.set_float32_matmul_precision("high")  # TF32, which is JAX's default there.


def on_device[**P](build: Callable[P, Work]) -> Callable[P, Work]:
    """Makes `DEVICE` the default while `build` runs, but not while its steps run.

    A default device intercepts every PyTorch call in Python, which would slow eager steps.
    """

    @functools.wraps(build)
    def build_on_device(*args: P.args, **kwargs: P.kwargs) -> Work:
        with torch.device(DEVICE):
            return build(*args, **kwargs)

    return build_on_device


def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`torch.compile` on a GPU. On a CPU the peer is eager."""
    return torch.compile(function, dynamic=False) if GPU else function


def autocast(dtype: str) -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, enabled=dtype == "bfloat16")


def padded(rows: list[list[int]]) -> Tensor:
    return nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)


def apply_gradients(
    loss: Tensor, optimizer: torch.optim.Optimizer, max_norm: float | None = None
) -> Tensor:
    """Runs the backward pass, clipping to `max_norm` and the update. Returns the detached loss."""
    loss.backward()
    if max_norm:
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_norm, foreach=True)
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def capture_graphs(step: Step) -> Step:
    """Returns `step` as the replay of a CUDA graph, captured at the first batch of each shape.

    `step` must not synchronize with the host, and must update its state in place. The graphs share
    one memory pool, so a returned loss is valid until the next call.
    """
    stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
    captures = {}

    def capture_graph(batch: Sequence[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        inputs = [tensor.clone() for tensor in batch]
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):  # Compiles, and allocates optimizer state and workspaces.
            for _ in range(3):
                step(*inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=stream):  # Synchronizes on entry.
            loss = step(*inputs)
        return graph, inputs, loss

    def replay_graph(*batch: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in batch)
        if shapes not in captures:
            captures[shapes] = capture_graph(batch)
        graph, inputs, loss = captures[shapes]
        for graph_input, tensor in zip(inputs, batch, strict=True):
            graph_input.copy_(tensor)
        graph.replay()
        return loss

    return replay_graph


def repeat_step(
    step: Step,
    batches: Sequence[Sequence[Tensor]],
    *,
    graphed: bool = False,
    units: Sequence[float] | None = None,
    cpu_step_count: int = 1,
    gpu_step_count: int = 32,
) -> Work:
    """Returns work that queues steps on the batches in a cycle, and then synchronizes once.

    Args:
      step: the training step.
      batches: the arguments of each step.
      graphed: whether to capture the step in CUDA graphs. On a CPU it has no effect.
      units: the amount of work in each batch. The default is 1.
      cpu_step_count: the steps per call on a CPU.
      gpu_step_count: the steps per call on a GPU.
    """
    step = capture_graphs(step) if graphed and GPU else step
    cycle = itertools.cycle(zip(batches, units or [1] * len(batches), strict=True))

    def work() -> float:
        total = 0.0
        for batch, batch_units in itertools.islice(
            cycle, gpu_step_count if GPU else cpu_step_count
        ):
            loss = step(*batch)
            total += batch_units
        if GPU:
            torch.cuda.synchronize()
        if not math.isfinite(loss.item()):
            raise FloatingPointError(f"the peer's loss is {loss.item()}")
        return total

    return work


def build_token_steps(
    compute_loss: Callable[..., Tensor],
    params: list[Tensor],
    batches: Sequence[Sequence[Tensor]],
    token_counts: Sequence[int],
    cpu_step_count: int,
    dtype: str = "float32",
    graphed: bool = False,
) -> Work:
    """Returns steps with clipping and AdamW, counted in thousands of `token_counts`.

    On a GPU, a call is one pass over `batches`, so the first call captures every graph.
    """
    optimizer = torch.optim.AdamW(params, 1e-5, fused=True, capturable=graphed and GPU)

    def run_step(*batch: Tensor) -> Tensor:
        with autocast(dtype):
            loss = compute_loss(*batch)
        return apply_gradients(loss, optimizer, 1.0)

    return repeat_step(
        run_step,
        batches,
        graphed=graphed,
        units=[count / 1e3 for count in token_counts],
        cpu_step_count=cpu_step_count,
        gpu_step_count=len(batches),
    )
