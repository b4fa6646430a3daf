"""Optuna's search. The sweep's folder is its only storage: the study is rebuilt from the runs."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

from seqjax.config import show
from seqjax.errors import require
from seqjax.folder import RunFolder
from seqjax.goals import cost
from seqjax.plan import Plan
from seqjax.sweeps.axes import Axis
from seqjax.sweeps.grid import Point, combinations, is_crossed, points_at
from seqjax.training.progress import Prune

STARTUP_TRIALS = 5
"""This many trials are drawn at random and run to their end."""
WARMUP_EVALUATIONS = 2
"""No trial is pruned at its first evaluations."""


class Search:
    """Tree-structured Parzen estimators choose the trials, and the median rule prunes them.

    Attributes:
      trials: the value of each axis in each trial so far. It is the caller's to save.
    """

    def __init__(self, plan: Plan, trials: list[dict[str, Any]]) -> None:
        self._optuna = optuna = require("optuna", "search")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.plan, self.trials = plan, trials
        pruner = optuna.pruners.MedianPruner(STARTUP_TRIALS, WARMUP_EVALUATIONS)
        self._study = optuna.create_study(pruner=pruner)

    def run(self, run_point: Callable[[Point, Prune | None], RunFolder]) -> None:
        """Replays the earlier trials, whose runs may have ended, and goes on to new ones."""
        search, states = self.plan.options.search, self._optuna.trial.TrialState
        for number in range(search.trials):
            # A sampler for each trial makes a resumed search choose as a straight one does.
            self._study.sampler = self._optuna.samplers.TPESampler(
                n_startup_trials=STARTUP_TRIALS, seed=(search.seed + 7919 * number) % 2**32
            )
            if number < len(self.trials):
                self._study.enqueue_trial(self._still_valid(self.trials[number]))
            trial = self._study.ask()
            first, *other_seeds = self._points(trial)
            self.trials[number : number + 1] = [trial.params]

            def prune(losses: list[float], trial: Any = trial) -> bool:
                reported = len(self._study.get_trials(False)[-1].intermediate_values)
                for index, loss in list(enumerate(losses))[reported:]:
                    trial.report(loss, index)
                return trial.should_prune()

            folder = run_point(first, prune if search.prune else None)
            prune(folder.validation_costs())
            results = [folder.result() or {}]
            if results[0]["status"] == "finished":
                results += [run_point(point, None).result() or {} for point in other_seeds]
            if all(result["status"] == "finished" for result in results):
                self._study.tell(trial, statistics.fmean(cost(first.config, r) for r in results))
            else:
                # The sampler learns to avoid a pruned trial's values, but ignores a failed one.
                failed = results[0]["status"] == "failed"
                self._study.tell(trial, state=states.FAIL if failed else states.PRUNED)

    def _points(self, trial: Any) -> list[Point]:
        def pick(axis: Axis) -> Sequence[tuple[Any, ...]]:
            if span := axis.range:
                suggest = trial.suggest_int if span.integer else trial.suggest_float
                return [(span.rounded(suggest(axis.name, span.low, span.high, log=span.log)),)]
            if is_crossed(axis, self.plan.options.search):
                return axis.rows
            rows = {show(row): row for row in axis.rows}
            return [rows[trial.suggest_categorical(axis.name, list(rows))]]

        return points_at(self.plan, combinations(self.plan, pick))

    def _still_valid(self, values: dict[str, Any]) -> dict[str, Any]:
        """An earlier trial's values, without those that a narrowed axis has lost."""

        def holds(axis: Axis, value: Any) -> bool:
            if axis.range:
                return not isinstance(value, str) and axis.range.low <= value <= axis.range.high
            return value in map(show, axis.rows)

        axes = (axis for axis in self.plan.axes if axis.name in values)
        return {axis.name: values[axis.name] for axis in axes if holds(axis, values[axis.name])}
