"""Expanding a plan into the runs that it asks for."""

import dataclasses
import hashlib
import random
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from seqjax.config import DEFAULTS, Settings, flatten, show, validate
from seqjax.errors import InputError
from seqjax.origins import inherited, open_origin
from seqjax.plan import Plan
from seqjax.relevance import idle_keys, validates, yardstick_keys
from seqjax.schema import COUNTED_MODELS, Config, Search
from seqjax.sweeps.axes import Axis

MAX_POINTS = 10_000
_MAX_NAME = 200

Pick = Callable[[Axis], Sequence[tuple[Any, ...]]]
"""Gives the rows of an axis that are to be crossed with the other axes."""


@dataclasses.dataclass(frozen=True)
class Point:
    """One run of a sweep. `values` are its swept settings, and in a comparison its `regime`."""

    values: Settings
    config: Config

    @property
    def name(self) -> str:
        """The folder's name. It depends on the values alone, so a wider sweep finds it again."""
        pairs = (f"{key}={show(value)}" for key, value in sorted(self.values.items()))
        name = urllib.parse.quote(",".join(pairs), safe="=,()+") or "default"
        if len(name) > _MAX_NAME:
            name = f"{name[: _MAX_NAME - 13]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        return name


def expand(plan: Plan) -> list[Point]:
    """The points of a grid or a random search, or the one run of a plan without axes.

    Optuna chooses its points as it goes. For it, these are the corners of the space.

    Raises:
      InputError: if a point is invalid, or the user set a key that no point uses.
    """
    search = plan.options.search
    picks: list[Pick] = [_corners]
    if plan.is_drawn and search.method != "optuna":
        picks = [partial(_draw, search, trial) for trial in range(search.trials)]
    swept = _capped(values for pick in picks for values in combinations(plan, pick))
    for axis in plan.axes:
        if not any(axis.applies(plan.settings | values) for values in swept):
            raise InputError(f"sweep.{axis.name} has no effect: no point meets its condition")
    configs = [validate(settings) for settings in _settings(plan, swept)]
    if (plan.options.compare.regimes or search.method == "optuna") and not all(
        map(validates, configs)
    ):
        raise InputError(
            "a comparison, or Optuna, needs a validation score: for word2vec and fastText set "
            "data.valid or data.holdout; GloVe and stupid backoff have none"
        )
    decisive = [key for key in plan.swept if key.startswith(("data.", *yardstick_keys(configs[0])))]
    if search.method == "optuna" and decisive:
        raise InputError(f"Optuna cannot search {min(decisive)}: its values' scores do not compare")
    idle = list(map(idle_keys, configs))
    for key, reason in idle[0].items():
        if key in plan.chosen and all(key in keys for keys in idle):
            raise InputError(f"{key} has no effect {reason}")
    if "launch.kernels" in plan.chosen and all(c.model.name in COUNTED_MODELS for c in configs):
        raise InputError(f"launch.kernels has no effect with model.name={configs[0].model.name}")
    return points_at(plan, swept)


def combinations(plan: Plan, pick: Pick) -> list[Settings]:
    """The swept settings of each point. A conditional axis overrules a plain one of its key."""
    swept: list[Settings] = [{}]
    for axis in sorted(plan.axes, key=lambda axis: axis.condition is not None):
        swept = _capped(
            values | dict(zip(axis.keys, row, strict=False))
            for values in swept
            for row in (pick(axis) if axis.applies(plan.settings | values) else [()])
        )
    return swept


def points_at(plan: Plan, swept: list[Settings]) -> list[Point]:
    """Settings that differ only in a key that has no effect on them give one point."""
    points = {}
    for values, settings in zip(swept, _settings(plan, swept), strict=True):
        idle = idle_keys(validate(settings))
        config = validate(_with_head_rate(plan, settings | {key: DEFAULTS[key] for key in idle}))
        flat = flatten(config)
        point = Point({key: flat[key] for key in values if key not in idle}, config)
        points[point.name] = point
    return list(points.values())


def _settings(plan: Plan, swept: list[Settings]) -> Iterator[Settings]:
    """Each point's settings, with those that follow from its origin or from the other points."""
    opened, compares = cache(open_origin), "head.name" in plan.swept or plan.options.compare.regimes
    for values in swept:
        settings = plan.settings | values
        if compares:  # Only some heads could have these.
            neither = {"model.tie_weights": False, "head.label_smoothing": 0.0}
            settings |= {key: value for key, value in neither.items() if settings[key] is None}
        if name := settings["model.pretrained"] or settings["train.init_from"]:
            settings = inherited(settings, plan.chosen, opened(name))
        yield settings


def is_crossed(axis: Axis, search: Search) -> bool:
    """Whether each trial runs with every value of the axis. Seeds are never searched."""
    return not axis.range and (search.method == "grid" or axis.keys == ("seed",))


def _corners(axis: Axis) -> Sequence[tuple[Any, ...]]:
    return [(axis.range.low,), (axis.range.high,)] if axis.range else axis.rows


def _draw(search: Search, trial: int, axis: Axis) -> Sequence[tuple[Any, ...]]:
    """Each draw has its own seed, so more trials or values leave the other draws as they are."""

    def chance(row: tuple[Any, ...] = ()) -> float:
        return random.Random(f"{search.seed} {trial} {axis.name} {show(row)}").random()

    if axis.range:
        return [(axis.range.at(chance()),)]
    return axis.rows if is_crossed(axis, search) else [max(axis.rows, key=chance)]


def _capped(settings: Iterable[Settings]) -> list[Settings]:
    kept = [values for _, values in zip(range(MAX_POINTS + 1), settings, strict=False)]
    if len(kept) > MAX_POINTS:
        raise InputError(f"a sweep may have {MAX_POINTS:,} points; try search.method=random")
    return kept


def _with_head_rate(plan: Plan, settings: Settings) -> Settings:
    """A comparison's rate for each head holds, unless the user chose a rate or an optimizer."""
    head, rates = settings["head.name"], plan.options.compare.learning_rates
    other_optimizer = (
        "optim.name" in plan.chosen and settings["optim.name"] != DEFAULTS["optim.name"]
    )
    applies = f"compare.learning_rates.{head}" in plan.chosen or not other_optimizer
    if settings["optim.learning_rate"] is None and applies:
        return settings | {"optim.learning_rate": rates.get(head)}
    return settings
