"""Kernel regression and forecasting. Errors are reported in the data's own units."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from seqjax import files, schema
from seqjax.data.numbers import Numbers, load_points, load_series
from seqjax.data.packing import widths_for
from seqjax.data.shuffling import shuffled
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.models.regression import Forecaster, KernelRegression, Points, Regressor
from seqjax.tasks.base import Task, prefixed
from seqjax.tasks.inference import each, exactly

_BATCH, _DRAWN = 2048, 400
_SCORES = 2**20
"""A batch has about this many of the kernel's scores, which stay in the cache."""


class Regressing:
    """A regressor, used on numbers as they are in the data. `facts` are those of `Numbers`."""

    def __init__(self, config: schema.Config, facts: dict[str, Any]) -> None:
        self.model, self.horizon = config.model, config.eval.horizon
        self.mean, self.spread = np.array(facts["mean"]), np.array(facts["spread"])
        self.module: Regressor = Forecaster(self.model.hidden_size, self.model.num_layers)
        self._batch = _BATCH
        if "points" in facts:
            keys, values = self.standard(np.array(facts["points"])).T
            self.module = KernelRegression(keys, values, self.model.bandwidth)
            self._batch = min(_BATCH, max(_SCORES // len(keys), 8))
        self._apply = exactly(self.module, "__call__")

    def standard(self, rows: np.ndarray) -> np.ndarray:
        """Rows of inputs and a target, standardised."""
        return ((rows - self.mean) / self.spread).astype(np.float32)

    def __call__(self, params: Any, inputs_NX: np.ndarray) -> np.ndarray:
        size = min(self._batch, int(widths_for(np.array(len(inputs_NX)), 16)))
        x_NX = ((inputs_NX - self.mean[0]) / self.spread[0]).astype(np.float32)
        x_KBX = np.pad(x_NX, ((0, -len(x_NX) % size), (0, 0))).reshape(-1, size, x_NX.shape[1])
        found = [y_B for _, y_B in each(functools.partial(self._apply, params), x_KBX)]
        y_N = np.concatenate(found, dtype=np.float64)[: len(inputs_NX)]
        return y_N * self.spread[-1] + self.mean[-1]

    def windows(self, series_N1: np.ndarray, name: str) -> np.ndarray:
        """Each value of a series that has enough before it, after those."""
        if len(series_N1) <= self.model.lags:
            raise InputError(
                f"{name} has {len(series_N1)} values, too few for model.lags={self.model.lags}"
            )
        return np.lib.stride_tricks.sliding_window_view(series_N1[:, 0], self.model.lags + 1)

    def errors(self, params: Any, rows: np.ndarray) -> dict[str, float]:
        """Of the predictions of each row's last number from those before it."""
        mse = float(np.mean((self(params, rows[:, :-1]) - rows[:, -1]) ** 2))
        return {
            "rmse": mse**0.5,
            "mse": mse,
            "loss": mse / float(self.spread[-1]) ** 2,
            "examples": len(rows),
        }

    def ahead(self, params: Any, inputs_NX: np.ndarray, steps: int) -> np.ndarray:
        """[N, steps]: each prediction is the input of the next."""
        for _ in range(steps):
            inputs_NX = np.column_stack([inputs_NX, self(params, inputs_NX[:, -self.model.lags :])])
        return inputs_NX[:, -steps:]

    def forecast(self, params: Any, rows: np.ndarray) -> tuple[dict[str, float], dict[str, Any]]:
        """The errors of `windows`, one step and up to `eval.horizon` ahead; and what to draw."""
        steps, true = min(self.horizon, len(rows)), rows[:, -1]
        ahead_NK = self.ahead(params, rows[:, :-1], steps)
        by_step, naive = (
            [float(np.mean((x[: len(rows) - k, k] - true[k:]) ** 2) ** 0.5) for k in range(steps)]
            for x in (ahead_NK, rows[:, -2:-1].repeat(steps, 1))
        )
        far = {
            "horizon": steps,
            "k_step_rmse": by_step[-1],
            "naive_rmse": naive[0],
            "naive_k_step_rmse": naive[-1],
        }
        lines = {
            "true": true,
            "one_step": ahead_NK[:, 0],
            "k_step": ahead_NK[: len(rows) - steps + 1, -1],
        }
        drawn = {name: x[:_DRAWN].tolist() for name, x in lines.items()}
        return self.errors(params, rows) | far, drawn | {"errors": by_step, "naive_errors": naive}


@dataclasses.dataclass(frozen=True)
class _Shuffled:
    """An epoch has each row once."""

    rows: np.ndarray
    batch_size: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.rows) / self.batch_size)

    def __call__(self, steps: np.ndarray, seed: int) -> Points:
        at_KB = shuffled(steps, seed, (self.steps_per_epoch, self.batch_size))
        rows = self.rows.take(at_KB, axis=0, mode="clip")
        return Points(
            rows[..., :-1], rows[..., -1], np.float32(at_KB < len(self.rows)), np.int32(at_KB)
        )


class Regression(Task):
    """Its `rows` are each split's inputs, with the target last."""

    def __init__(self, config: schema.Config, data: Numbers, paths: None) -> None:
        super().__init__(config, data, paths)
        self.use = Regressing(config, data.facts)
        self.module, self.rows = self.use.module, self.laid_out()
        self.batcher = _Shuffled(self.use.standard(self.rows["train"]), self.batch_size)

    def laid_out(self) -> dict[str, np.ndarray]:
        return self.data.splits

    def validate(self, params: Any) -> dict[str, float]:
        errors = self.use.errors(params, self.rows["valid"])
        return prefixed("valid", {name: errors[name] for name in ("loss", "rmse")})


class KernelFitting(Regression):
    load = staticmethod(load_points)

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        both = {
            "fixed": {"log_scale": np.log([self.config.model.bandwidth], dtype=np.float32)},
            "learned": params,
        }
        widths = {
            name: float(np.exp(some["log_scale"][0]) * self.use.spread[0])
            for name, some in both.items()
        }
        result: dict[str, Any] = prefixed(
            "model", {f"{name}_width": width for name, width in widths.items()}
        )
        for split in ("valid", "test"):
            fixed, learned = (self.use.errors(some, self.rows[split]) for some in both.values())
            result |= prefixed(
                split, learned | {"fixed_rmse": fixed["rmse"], "fixed_mse": fixed["mse"]}
            )
        train = self.rows["train"]
        x_N = np.linspace(train[:, 0].min(), train[:, 0].max(), _DRAWN)
        curves = {
            f"{name} width {widths[name]:.3g}": self.use(some, x_N[:, None]).tolist()
            for name, some in both.items()
        }
        points = train[:: 1 + len(train) // 1000].tolist()
        files.write_json(
            folder.exhibits_file, {"fit": {"points": points, "x": x_N.tolist(), "curves": curves}}
        )
        return result


class Forecasting(Regression):
    load = staticmethod(load_series)

    def laid_out(self) -> dict[str, np.ndarray]:
        """A split that was held out is predicted from the values before it too."""
        data, rows, past = self.config.data, {}, self.data.splits["train"][:0]
        for split in schema.SPLITS:
            named, series = getattr(data, split), self.data.splits[split]
            series = series if named else np.concatenate([past[-self.config.model.lags :], series])
            past = series if split == "train" or not named else past
            rows[split] = self.use.windows(series, named or data.train)
        return rows

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for split in ("valid", "test"):
            errors, drawn = self.use.forecast(params, self.rows[split])
            result |= prefixed(split, errors)
        if all(map(math.isfinite, result.values())):
            files.write_json(folder.exhibits_file, {"forecast": drawn})
        return result
