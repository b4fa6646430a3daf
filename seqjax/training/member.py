"""One run of those that train together: its progress, log, best parameters and checkpoints."""

import contextlib
import logging
import math
from typing import Any

import jax
import numpy as np

from seqjax.errors import Diverged
from seqjax.folder import RunFolder
from seqjax.goals import cost
from seqjax.schema import Config
from seqjax.training.checkpoints import Checkpoints
from seqjax.training.engine import Engine
from seqjax.training.metrics import MetricsLog
from seqjax.training.progress import Progress, Prune
from seqjax.training.task import Task

log = logging.getLogger(__name__)


class Member:
    """A run in lane `lane` of an engine. Its files stay open until `stack` closes.

    Attributes:
      best: the parameters that did best on the validation subset, if it has been scored.
      latest: the last value of each metric.
      error: why the run cannot go on. Its lane may still compute, but is no longer read.
    """

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        engine: Engine,
        lane: int,
        stack: contextlib.ExitStack,
    ) -> None:
        self.config, self.folder, self.engine, self.lane = config, folder, engine, lane
        self.checkpoints = stack.enter_context(Checkpoints(folder.checkpoints))
        self.progress, self.best = Progress(), None
        if self.checkpoints.latest_step is not None:
            self.progress = self.checkpoints.progress()
            if self.progress.best_loss is not None:
                self.best = self.checkpoints.best()
        self.resumed_from = self.progress.step
        self._metrics = stack.enter_context(MetricsLog(folder, self.resumed_from))
        self.latest: dict[str, float] = {}
        self.error: Diverged | None = None
        self.pruned = False

    def record(self, tallies_K3: np.ndarray, factors_K: np.ndarray, seconds: float) -> None:
        """Books some steps, which took `seconds` in all."""
        progress = self.progress
        for (loss, weight, tokens), factor in zip(
            tallies_K3.tolist(), factors_K.tolist(), strict=False
        ):
            progress.step += 1
            if not self._check(math.isfinite(loss), "the training loss is"):
                return
            progress.tokens += round(tokens)
            progress.seconds += seconds / len(tallies_K3)
            progress.window = progress.window[0] + loss, progress.window[1] + weight
            if progress.step % self.config.train.log_every == 0 and progress.window[1]:
                values = {
                    "train/loss": progress.window[0] / progress.window[1],
                    "train/learning_rate": factor * (self.config.optim.learning_rate or 0),
                }
                self._log(values)
                progress.window = 0.0, 0.0

    def evaluate(self, task: Task, prune: Prune | None) -> None:
        """Scores the validation subset, and keeps the parameters if they are the best yet."""
        progress = self.progress
        if not task.validates:
            progress.evaluated = (progress.step, progress.seconds)
            progress.best_step = progress.step
            return
        params = self.engine.params(self.lane)
        values = task.validate(params)
        if not self._check(all(map(math.isfinite, values.values())), "a validation score is"):
            return
        self._log(values, task.sample(params))
        progress.evaluated = progress.step, progress.seconds
        progress.stale += 1
        if progress.best_loss is None or cost(self.config, values) < progress.best_loss:
            progress.best_loss, progress.best_step = cost(self.config, values), progress.step
            progress.stale, self.best = 0, params
        self.pruned = bool(prune and prune(self.folder.validation_costs()))

    def save(self) -> None:
        """Writes a checkpoint, unless this step has one or the run has diverged."""
        if not self.error and self.progress.step != self.checkpoints.latest_step:
            state = jax.device_get(self.engine.state(self.lane))
            finite = all(np.isfinite(x.sum(dtype=np.float64)) for x in jax.tree.leaves(state))
            if self._check(finite, "the parameters are"):
                self.checkpoints.save(state, self.best, self.progress)

    def final_params(self) -> Any:
        """The best parameters, or without validation the last."""
        return self.engine.params(self.lane) if self.best is None else self.best

    def figures(self, steps_per_epoch: int) -> dict[str, Any]:
        """What the run took."""
        progress = self.progress
        return {
            "train/steps": progress.step,
            "train/epochs": progress.step / steps_per_epoch,
            "train/tokens": progress.tokens,
            "train/seconds": progress.seconds,
            "train/tokens_per_second": progress.tokens / progress.seconds,
            "train/best_step": progress.best_step,
            "train/stopped_early": progress.stale >= (self.config.train.patience or math.inf),
            "train/resumed_from_step": self.resumed_from,
            "train/memory_bytes": self.engine.memory,
            "compile/seconds": self.engine.compile_seconds,
            "model/parameters": sum(x.size for x in jax.tree.leaves(self.engine.shapes.params)),
        }

    def _log(self, values: dict[str, float], sample: str | None = None) -> None:
        self._metrics.write(self.progress.step, self.progress.seconds, values, sample)
        if sample is not None and not self.lane:
            log.info("  step %s: %r", f"{self.progress.step:,}", sample)
        self.latest |= values

    def _check(self, finite: bool, subject: str) -> bool:
        if not finite:
            last = self.checkpoints.latest_step
            kept = "no checkpoint" if last is None else f"the checkpoint of step {last:,} is kept"
            self.error = Diverged(
                f"{subject} not finite at step {self.progress.step:,} ({kept}); "
                "try a lower optim.learning_rate"
            )
        return finite
