"""What every task has. Those that are counted need no JAX, so this imports none."""

import functools
import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from seqjax import custom, schema
from seqjax.data.corpus import load_corpus
from seqjax.data.dataset import Dataset
from seqjax.data.word_paths import WordPaths
from seqjax.folder import RunFolder, Weights
from seqjax.origins import Origin

if TYPE_CHECKING:
    import flax.linen as nn

log = logging.getLogger(__name__)


class Task:
    """A `seqjax.training.task.Task`, with its data and its final figures. Get one from `Tasks`.

    Runs that differ in traced values and budgets share a task, so it must not read those.

    Attributes:
      load: gives the data, from a config's `data` section and any origin's codecs.
      origin: where starting weights come from, if anywhere.
    """

    module: "nn.Module"
    batcher: Any
    load: Callable[..., Dataset] = staticmethod(load_corpus)
    origin: Origin | None = None
    frozen: tuple[tuple[str, ...], ...] = ()
    averages_loss = True
    trains = True

    def __init__(self, config: schema.Config, data: Any, paths: WordPaths | None) -> None:
        self.config, self.data, self.paths = config, data, paths
        self.batch_size, self.validates = config.train.batch_size, "valid" in data.splits

    @functools.cached_property
    def data_hash(self) -> str:
        origin = f"+{self.origin.digest}" if self.origin else ""
        return self.data.key + origin + custom.digest(self.config)

    @property
    def has_origin(self) -> bool:
        return self.origin is not None

    def start(self, params: Any) -> Any:
        from flax.traverse_util import flatten_dict, unflatten_dict

        flat = flatten_dict(params)
        given = self.given_weights(flat)
        fitting = {
            path: x for path, x in given.items() if path in flat and flat[path].shape == x.shape
        }
        new = dict.fromkeys("/".join(path[:2]) for path in flat if path not in fitting)
        log.info("Starting from %s; new: %s", self.origin, ", ".join(new) or "nothing")
        return unflatten_dict(flat | fitting)

    def given_weights(self, random: Weights) -> Weights:
        """The origin's weights, by their paths in this task's module."""
        assert self.origin
        return self.origin.weights(self.config)

    @property
    def steps_per_epoch(self) -> int:
        return self.batcher.steps_per_epoch

    def batches(self, steps: np.ndarray, seed: int) -> Any:
        return self.batcher(steps, seed)

    def build_device_batches(self, steps: np.ndarray, seed: int, step_capacity: int) -> Any:
        return None

    def validate(self, params: Any) -> dict[str, float]:
        raise NotImplementedError

    def sample(self, params: Any) -> str | None:
        return None

    def finish(self, params: Any, folder: RunFolder) -> dict[str, Any]:
        """The final scores. Writes what else a finished run of this task holds."""
        raise NotImplementedError


def subset(lengths: np.ndarray, tokens: int) -> list[int]:
    """Evenly spaced examples with about this many tokens in all. 0 takes every one."""
    count = min(len(lengths), math.ceil(tokens / lengths.mean()) or len(lengths))
    return (np.arange(count) * len(lengths) // count).tolist()


def prefixed(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    """The values under `prefix/`."""
    return {f"{prefix}/{name}": value for name, value in values.items()}
