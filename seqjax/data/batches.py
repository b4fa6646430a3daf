"""Batches for language modelling. Each is a function of the step, so a resumed run repeats none."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from seqjax.data.vocabulary import EOS_ID


class Noise(NamedTuple):
    """K noise words [..., K] for each target, their log q [..., K], and the target's own [...]."""

    ids: np.ndarray
    log_q: np.ndarray
    target_log_q: np.ndarray


class Batch(NamedTuple):
    """One step's tokens. Batchers return several, stacked on a first axis.

    Attributes:
      inputs: [B, T], the token before each target.
      targets: [B, T].
      weights: [B, T], 0 for padding and otherwise 1.
      restart: [B], whether a row starts afresh, or goes on from that of the step before.
      offsets: [B], in a sliding window: the input that predicts the first of a few targets.
      noise: the words that a sampled head is to use, in place of its own draw.
    """

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    restart: np.ndarray
    offsets: np.ndarray | None = None
    noise: Noise | None = None


@dataclasses.dataclass(frozen=True)
class Sequential:
    """Cuts the text into `batch_size` streams, read side by side, for truncated BPTT.

    An epoch has every token as a target once. A stream's first is predicted from `<eos>`.
    """

    ids: np.ndarray
    batch_size: int
    seq_len: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.ids) / (self.batch_size * self.seq_len))

    def __call__(self, steps: np.ndarray, seed: int = 0) -> Batch:
        edges = np.arange(self.batch_size + 1)[:, None] * len(self.ids) // self.batch_size
        starts_B1, stops_B1 = edges[:-1], edges[1:]
        within_K = steps % self.steps_per_epoch
        positions = starts_B1 + within_K[:, None, None] * self.seq_len + np.arange(self.seq_len)
        return gather(self.ids, positions, starts_B1, stops_B1, within_K[:, None] == 0)


class Random(Sequential):
    """Windows at random offsets, each from a fresh state. An epoch has the text's length."""

    def __call__(self, steps: np.ndarray, seed: int = 0) -> Batch:
        last = len(self.ids) - self.seq_len
        generators = (np.random.default_rng([seed, step]) for step in steps)
        offsets_KB = np.stack([rng.integers(last + 1, size=self.batch_size) for rng in generators])
        positions = offsets_KB[..., None] + np.arange(self.seq_len)
        return gather(self.ids, positions, 0, len(self.ids), True)


def gather(
    ids: np.ndarray,
    positions: np.ndarray,
    start: np.ndarray | int,
    stop: np.ndarray | int,
    restart: np.ndarray | bool,
) -> Batch:
    """The batch whose targets stand at `positions`, in texts from `start` to `stop`."""
    real = positions < stop
    inputs = np.where(real & (positions > start), ids.take(positions - 1, mode="clip"), EOS_ID)
    targets = np.where(real, ids.take(positions, mode="clip"), EOS_ID)
    return Batch(inputs, targets, real.astype(np.float32), np.full(real.shape[:-1], restart))
