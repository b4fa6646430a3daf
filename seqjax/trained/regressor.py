"""A run of kernel regression or forecasting."""

import os
from typing import Any

import numpy as np

from seqjax.data.numbers import read_numbers
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.tasks.regression import Regressing
from seqjax.trained.base import Trained
from seqjax.trained.opening import Source

_FARTHEST = 1e12
"""In standard deviations. Its square must fit a float32, with room to spare."""


class TrainedRegressor(Trained):
    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self._use = Regressing(self.config, folder.task())
        self._forecasts = self.config.model.name == "forecast"
        self.module = self._use.module

    def answer(self, lines: list[str]) -> list[Any]:
        """For an x, its y. For the last values of a series, the next `eval.horizon`."""
        if not lines:
            return []
        inputs_NX = np.array([self._numbers(line) for line in lines])
        if self._forecasts:
            found_NK = self._use.ahead(self.params, inputs_NX, self.config.eval.horizon)
        else:
            found_NK = self._use(self.params, inputs_NX)[:, None]
        return [" ".join(f"{x:.7g}" for x in row) for row in found_NK]

    def evaluate(self, source: Source) -> dict[str, Any]:
        rows = read_numbers(os.fspath(source), self.config.data, 1 if self._forecasts else 2)
        if self._forecasts:
            return self._use.forecast(self.params, self._use.windows(rows, os.fspath(source)))[0]
        return self._use.errors(self.params, rows)

    def _numbers(self, line: str) -> list[float]:
        least = self.config.model.lags if self._forecasts else 1
        numbers = list(map(self._number, line.split()))
        if len(numbers) < least or (numbers[1:] and not self._forecasts):
            several = f"{least} numbers or more, with spaces between them"
            raise InputError(f"{line[:40]!r} is not {several if self._forecasts else 'a number'}")
        return numbers[-least:]

    def _number(self, text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            raise InputError(f"{text[:40]!r} is not a number such as -2.5") from None
        if not abs(number - self._use.mean[0]) <= _FARTHEST * self._use.spread[0]:
            raise InputError(f"{text[:40]} is not finite, or absurdly far from the training data")
        return number
