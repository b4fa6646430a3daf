"""Selects between an experiment's CPU values and its accelerator defaults. Imports no JAX."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import NamedTuple

from seqjax.config import Settings, flatten
from seqjax.errors import InputError
from seqjax.folder import Folder, SizeRecord
from seqjax.plan import Plan, apply_accelerator_defaults
from seqjax.schema import PREDICTORS
from seqjax.sweeps.grid import Point, expand

log = logging.getLogger(__name__)


class SizedPlan(NamedTuple):
    """A plan with its device-dependent values. `record` is None if it declares none."""

    plan: Plan
    points: list[Point]
    record: SizeRecord | None


class SizeSelector:
    """Resolves a plan's device-dependent values. Construction validates it for any device.

    Attributes:
      provisional_points: the points under either set of values, for checks that precede `select`.
    """

    def __init__(self, plan: Plan, directory: Folder | None = None) -> None:
        """If `directory` contains a run or a sweep, its recorded values apply on any device."""
        self._stored: SizeRecord | None = None
        if plan.accelerator_defaults and directory and directory.exists():
            # A directory without a record was written with the experiment's own values.
            self._stored = directory.read_size_record() or SizeRecord()
        if self._stored and self._stored.uses_accelerator_defaults:
            recorded = self._stored.accelerator_defaults
            declared = {key: recorded[key] for key in plan.accelerator_defaults if key in recorded}
            plan = dataclasses.replace(plan, accelerator_defaults=declared)
        self._plan = plan
        self._expand = functools.cache(self._expand_uncached)
        self.provisional_points = self._expand_provisionally()

    def select(self, on_accelerator: bool, check: Callable[[list[Point]], None]) -> SizedPlan:
        """Returns the plan for a device type, and logs the selected values.

        Args:
          on_accelerator: whether the training device is a GPU or a TPU.
          check: raises `InputError` if the points cannot run. If it rejects the accelerator
            defaults of a new directory, the experiment's own values are used.
        """

        def build(uses_accelerator_defaults: bool, fallback_reason: str | None) -> SizedPlan:
            plan, points = self._expand(uses_accelerator_defaults)
            if uses_accelerator_defaults and not self._stored:
                _check_word2vec_heads(plan, points)
            check(points)
            if not (declared := self._plan.accelerator_defaults):
                return SizedPlan(plan, points, None)
            values = _get_effective_values(plan, points)
            record = SizeRecord(uses_accelerator_defaults, values, declared, fallback_reason)
            if values:
                suffix = " (as recorded in the workdir)" if self._stored else ""
                log.info("%s%s", record.describe(), suffix)
            return SizedPlan(plan, points, record)

        if self._stored:
            return build(self._stored.uses_accelerator_defaults, self._stored.fallback_reason)
        if not (on_accelerator and self._plan.accelerator_defaults):
            return build(False, None)
        try:
            return build(True, None)
        except InputError as error:
            reason = str(error)
        try:
            return build(False, reason)
        except InputError as error:
            if str(error) != reason:
                log.info("The accelerator defaults were rejected: %s", reason)
            raise

    def _expand_uncached(self, uses_accelerator_defaults: bool) -> tuple[Plan, list[Point]]:
        plan = apply_accelerator_defaults(self._plan) if uses_accelerator_defaults else self._plan
        return plan, expand(plan)

    def _expand_provisionally(self) -> list[Point]:
        if self._stored:
            return self._expand(self._stored.uses_accelerator_defaults)[1]
        try:
            return self._expand(False)[1]
        except InputError as error:
            if not self._plan.accelerator_defaults:
                raise
            try:
                return self._expand(True)[1]
            except InputError:
                raise error from None


def _check_word2vec_heads(plan: Plan, points: list[Point]) -> None:
    """Rejects a default batch size for word2vec with any head but negative sampling.

    A step sums its pairs' updates. `optim.row_clip` keeps that stable at any batch size for rows
    that are looked up, but not for a dense gradient such as the full softmax's.
    """
    if "train.batch_size" not in plan.device_dependent_keys:
        return
    for config in (point.config for point in points):
        if config.model.name in PREDICTORS and config.head.name != "negative":
            raise InputError(
                f"their train.batch_size is tuned for head.name=negative, not {config.head.name}"
            )


def _get_effective_values(plan: Plan, points: list[Point]) -> Settings:
    """Returns the device-dependent values that at least one point uses."""
    used: set[tuple[str, object]] = set()
    for config in (point.config for point in points):
        used.update(flatten(config).items())
        used.add((f"compare.learning_rates.{config.head.name}", config.optim.learning_rate))
    settings = plan.settings | flatten(plan.options)
    values = {key: settings.get(key) for key in plan.device_dependent_keys}
    return {
        key: value for key, value in values.items() if value is not None and (key, value) in used
    }
