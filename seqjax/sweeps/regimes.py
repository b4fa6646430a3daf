"""The two budgets of a comparison: equal steps, and equal training time."""

import dataclasses
import statistics
from typing import Any

from seqjax.errors import InputError
from seqjax.plan import Plan
from seqjax.schema import BUDGET_KEYS, Regime
from seqjax.sweeps.grid import Point


def given_budgets(plan: Plan, point: Point) -> dict[Regime, dict[str, Any] | None]:
    """Each regime's budget, in the order to run them. None is to be derived from the first."""
    regimes = plan.options.compare.regimes
    if not regimes:
        return {}
    if point.config.model.name == "ngram":
        raise InputError("an n-gram model has no budget, so it takes no compare.regimes")
    if any(key in plan.swept for key in BUDGET_KEYS):
        raise InputError("a comparison gives every head one budget, so it cannot sweep the budget")
    train = point.config.train
    budgets: dict[Regime, dict[str, Any]] = {
        "steps": {"steps": train.steps, "epochs": train.epochs},
        "time": {"seconds": train.seconds},
    }
    given = {name: budgets[name] for name in regimes if any(budgets[name].values())}
    if not given:
        key = "train.steps or train.epochs" if "steps" in regimes else "train.seconds"
        raise InputError(f"compare.regimes={regimes[0]} needs {key}")
    return {name: given.get(name) for name in (*given, *regimes)}


def derived_budget(regime: Regime, results: list[dict[str, Any]]) -> dict[str, Any]:
    """A budget to match finished runs of the other regime, at about the same cost or less.

    Equal time is their mean time. Equal steps are those that the slowest of them made.
    """
    if regime == "time":
        return {"seconds": float(f"{statistics.mean(r['train/seconds'] for r in results):.2g}")}
    return {"steps": min(result["train/steps"] for result in results)}


def in_regimes(points: list[Point], budgets: dict[Regime, dict[str, Any] | None]) -> list[Point]:
    """Each point in each regime whose budget is known. Without regimes, the points themselves."""
    return [_in_regime(p, name, b) for name, b in budgets.items() if b for p in points] or points


def _in_regime(point: Point, regime: Regime, budget: dict[str, Any]) -> Point:
    """The point with the regime's budget and no other.

    The budget is part of its name, so another budget starts afresh. An extended run has had
    another schedule, and would be no fair match for a new one.
    """
    only: dict[str, Any] = {"steps": None, "epochs": None, "seconds": None} | budget
    train = dataclasses.replace(point.config.train, **only)
    named = {f"train.{key}": value for key, value in budget.items() if value}
    return Point(
        point.values | {"regime": regime} | named, dataclasses.replace(point.config, train=train)
    )
