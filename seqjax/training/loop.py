"""The training loop."""

import contextlib
import logging
import math
import time
from collections.abc import Generator

import jax
import numpy as np

from seqjax.errors import Interrupted
from seqjax.folder import RunFolder
from seqjax.schema import Config
from seqjax.training.engine import Engine, Setup
from seqjax.training.member import Member
from seqjax.training.progress import Budget, Prune, Watcher, next_multiple
from seqjax.training.schedules import schedule
from seqjax.training.signals import deferred_signals
from seqjax.training.step import MAX_STEPS
from seqjax.training.task import Task

log = logging.getLogger(__name__)

DISPATCH_SECONDS = 0.25
"""Long enough to hide the host's work, and short enough to answer a signal."""
EPOCH_SAVE_GAP = 2.0
"""An epoch that ends within this many seconds of the last checkpoint writes none."""


def train(
    task: Task,
    runs: list[tuple[Config, RunFolder]],
    setup: Setup,
    watcher: Watcher | None = None,
    prune: Prune | None = None,
) -> Generator[Member]:
    """Trains runs side by side, and yields each as it ends: finished, pruned or diverged.

    The runs have the same `train.` settings, and their newest checkpoints the same step.

    Raises:
      Interrupted: at a signal, once each run has a checkpoint.
    """
    settings = runs[0][0].train
    budget = Budget.of(settings, task.steps_per_epoch)
    engine = Engine(task, [config for config, _ in runs], setup)
    with contextlib.ExitStack() as stack:
        members = [Member(*run, engine, lane, stack) for lane, run in enumerate(runs)]
        if members[0].resumed_from:
            log.info("Resuming from step %s", f"{members[0].resumed_from:,}")
            engine.load([jax.tree.leaves(m.checkpoints.state(engine.shapes)) for m in members])
        signals = stack.enter_context(deferred_signals())
        pace, saved_at = _Pace(engine, members, budget, watcher, signals), time.monotonic()
        while True:
            for member in members:
                if member.error or member.pruned or budget.is_over(member.progress):
                    member.save()
                    members = [other for other in members if other is not member]
                    yield member
            if signals or not members:
                break
            eval_step, eval_seconds = budget.next_evaluation(members[0].progress)
            epoch_end = next_multiple(members[0].progress.step, task.steps_per_epoch)
            save_at = saved_at + settings.checkpoint_seconds
            pace.advance(members, min(eval_step, epoch_end), eval_seconds, save_at)
            for member in (member for member in members if not member.error):
                if member.progress.step >= eval_step or member.progress.seconds >= eval_seconds:
                    member.evaluate(task, prune)
            if pace.step == epoch_end:
                save_at = min(save_at, saved_at + EPOCH_SAVE_GAP)
            if time.monotonic() >= save_at:
                for member in members:
                    member.save()
                saved_at = time.monotonic()
        for member in members:
            member.save()
    if signals:
        raise Interrupted(signals[0], pace.step)


class _Pace:
    """Sizes the dispatches, and books their time. Runs side by side get an equal share of it."""

    def __init__(
        self,
        engine: Engine,
        members: list[Member],
        budget: Budget,
        watcher: Watcher | None,
        signals: list[int],
    ) -> None:
        self.engine, self.budget, self.watcher, self.signals = engine, budget, watcher, signals
        self.optims = [member.config.optim for member in members]
        self.first = self.step = members[0].progress.step
        self.elapsed = 0.0

    @property
    def step_seconds(self) -> float:
        """The mean time of a step since this launch, or 0 before the first.

        Dispatches overlap, so the time that is booked to a single one says little of the speed.
        """
        return self.elapsed / max(self.step - self.first, 1)

    def advance(
        self, members: list[Member], until_step: float, until_seconds: float, deadline: float
    ) -> None:
        """Trains one step or more: up to a step, a training time, a clock time or a signal.

        Each dispatch is queued before the losses of the one before it are read.
        """
        start, queued, pending = self.step, 0, None
        clock = time.monotonic()
        while True:
            step, busy = self.step + queued, queued * self.step_seconds
            seconds = members[0].progress.seconds + busy
            size, dispatched = int(step == start), None
            if self.step_seconds and not self.signals and not all(m.error for m in members):
                # Halving the way to a deadline keeps a wrong guess of the speed from passing it.
                left = min(until_seconds - seconds, deadline - clock - busy)
                span = min(DISPATCH_SECONDS, left / 2)
                fitting = min(math.ceil(span / self.step_seconds), until_step - step, MAX_STEPS)
                size = max(size, int(fitting))
            if size:
                ahead = np.arange(MAX_STEPS + 1)
                shares = self.budget.share(step + ahead, seconds + ahead * self.step_seconds)
                factors_RK = np.stack([schedule(o, shares[:-1], shares[1:]) for o in self.optims])
                dispatched = self.engine.advance(step, size, factors_RK), factors_RK
            if pending:
                tallies_RK3, elapsed = pending[0](), time.monotonic() - clock
                clock += elapsed
                self._record(members, tallies_RK3, pending[1], elapsed)
            elif not dispatched:
                return
            pending, queued = dispatched, size

    def _record(
        self, members: list[Member], tallies_RK3: np.ndarray, factors_RK: np.ndarray, seconds: float
    ) -> None:
        self.step += tallies_RK3.shape[1]
        self.elapsed += seconds
        share = seconds / len(self.optims)
        for member in (member for member in members if not member.error):
            member.record(tallies_RK3[member.lane], factors_RK[member.lane], share)
        shown = next((member for member in members if not member.error), None)
        if self.watcher and shown:
            used = float(self.budget.share(shown.progress.step, shown.progress.seconds))
            self.watcher(used, shown.progress, shown.latest if len(self.optims) == 1 else {})
