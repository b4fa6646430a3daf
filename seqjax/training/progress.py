"""How far a run has come, and how far it may go."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from seqjax import schema

EVALUATIONS = 10
"""Unless `train.eval_every` is set, a run is evaluated at least this often."""


@dataclasses.dataclass
class Progress:
    """The loop's own state, saved with every checkpoint.

    Attributes:
      seconds: the time spent in training steps.
      window: the summed loss and the tokens since the last line of the log.
      evaluated: the step and the seconds at the last evaluation.
      best_loss: the lowest `seqjax.goals.cost` yet.
      stale: the evaluations since the best one.
    """

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    window: tuple[float, float] = (0.0, 0.0)
    evaluated: tuple[int, float] = (0, 0.0)
    best_loss: float | None = None
    best_step: int = 0
    stale: int = 0


Watcher = Callable[[float, Progress, dict[str, float]], None]
"""Is told the share of the budget that is used, the progress, and the latest metrics."""
Prune = Callable[[list[float]], bool]
"""Given a run's validation costs so far, whether to give the run up."""


@dataclasses.dataclass(frozen=True)
class Budget:
    """Limits in steps and seconds, of which the first reached ends the run. Infinite means none."""

    steps: float
    seconds: float
    eval_steps: float
    eval_seconds: float
    patience: float

    @classmethod
    def of(cls, train: schema.Train, steps_per_epoch: int) -> "Budget":
        steps = train.steps or math.ceil((train.epochs or 0) * steps_per_epoch) or math.inf
        seconds, patience = train.seconds or math.inf, train.patience or math.inf
        if train.eval_every:
            return cls(steps, seconds, train.eval_every, math.inf, patience)
        every = math.inf if train.seconds else min(math.ceil(steps / EVALUATIONS), steps_per_epoch)
        return cls(steps, seconds, every, seconds / EVALUATIONS, patience)

    def share(self, step: np.ndarray | int, seconds: np.ndarray | float) -> Any:
        """The part of the budget that is used."""
        return np.minimum(np.maximum(step / self.steps, seconds / self.seconds), 1)

    def is_over(self, progress: Progress) -> bool:
        used = progress.step >= self.steps or progress.seconds >= self.seconds
        return used or progress.stale >= self.patience

    def next_evaluation(self, progress: Progress) -> tuple[float, float]:
        """The step and the seconds, of which the first reached calls for an evaluation."""
        step, seconds = progress.evaluated
        return (
            min(next_multiple(step, self.eval_steps), self.steps),
            min(next_multiple(seconds, self.eval_seconds), self.seconds),
        )


def next_multiple(value: float, period: float) -> float:
    """The first multiple of `period` above `value`."""
    return (value // period + 1) * period
