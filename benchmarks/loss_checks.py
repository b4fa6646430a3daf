"""Compares the first losses of a packed run on the default device with a single run on the CPU."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from benchmarks import heads
from benchmarks.engines import build_zipf_engine, run_steps
from benchmarks.scheduler import Contestant, Row

TOLERANCES = {"float32": 1e-4, "bfloat16": 1e-2}
"""The maximum relative difference from the CPU's float32 losses, by `train.dtype`."""
STEP_COUNT = 10


@dataclasses.dataclass(frozen=True)
class Check(Row):
    """Two runs whose losses must agree within the relative difference `tolerance`."""

    tolerance: float


def compute_losses(settings: dict[str, Any], pack: int) -> np.ndarray:
    """Returns the first `STEP_COUNT` losses of the last of `pack` runs of a small model."""
    import jax

    defaults = {"model.hidden_size": 32, "model.dropout": 0.1, "train.seq_len": 8}
    with jax.default_matmul_precision("highest"):  # A GPU's default rounds to TF32.
        engine = build_zipf_engine(2000, defaults | settings, pack)
        return run_steps(engine, 0, STEP_COUNT, STEP_COUNT, pack)[-1, :, 0]


def compute_difference(actual: np.ndarray, expected: np.ndarray) -> float:
    """Returns the largest relative difference."""
    return float(np.abs(actual / expected - 1).max())


def list_checks() -> list[Check]:
    """Returns the checks of each head, body and precision."""
    transformer, bfloat16 = {"model.name": "transformer"}, {"train.dtype": "bfloat16"}
    cases = {
        "LSTM, bfloat16": bfloat16,
        "Transformer": transformer,
        "Transformer, bfloat16, no dropout": transformer | bfloat16 | {"model.dropout": 0},
        "skip-gram": {"model.name": "skipgram", "head.name": "negative"},
        **{f"LSTM, `{name}`": {"head.name": name} for name in heads.NAMES},
    }
    return [_build_check(title, settings) for title, settings in cases.items()]


def _build_check(title: str, settings: dict[str, Any]) -> Check:
    reference = partial(compute_losses, settings | {"train.dtype": "float32"}, 1)
    contestants = [
        Contestant("device", partial(compute_losses, settings, 2), gigabytes=1),
        Contestant("CPU", reference, environment={"JAX_PLATFORMS": "cpu"}),
    ]
    tolerance = TOLERANCES[settings.get("train.dtype", "float32")]
    return Check(f"Check: {title}", contestants, tolerance, is_timed=False)
