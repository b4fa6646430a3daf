"""How texts are cut into batches to be scored. Each token is a target once.

A segment `ids[start:stop]` is a text of its own, whose first token is predicted from `<eos>`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from seqjax.data.batches import Batch, gather
from seqjax.data.ragged import Ragged

STREAMS = 16
MIN_STREAM = 1000
"""A short text gets fewer streams, so that few tokens lose their context."""

Batches = Iterator[tuple[Batch, np.ndarray]]
"""Batches, each with the position in `ids` of its targets."""


class Window(NamedTuple):
    """A fixed context, which moves `stride` tokens at a time once it is full."""

    context: int
    stride: int

    def start(self, target: Any) -> Any:
        """The first of the inputs from which token `target` is predicted."""
        return np.maximum((target // self.stride + 1) * self.stride - self.context, 0)

    def end(self, target: int) -> int:
        """The first later token that has another start."""
        return max(target // self.stride + 1, self.context // self.stride) * self.stride


def streams(length: int) -> np.ndarray:
    """The edges of a text's streams. They depend on its length alone."""
    count = int(np.clip(length // MIN_STREAM, 1, STREAMS))
    return np.arange(count + 1) * length // count


def carried(ids: np.ndarray, segments_N2: np.ndarray, rows: int, seq_len: int) -> Batches:
    """For a model that carries a state: a segment to a row, with those of like length together."""
    by_length = segments_N2[np.argsort(np.diff(segments_N2)[:, 0], kind="stable")]
    for starts_B1, stops_B1 in _groups(by_length, rows):
        for at in range(0, int((stops_B1 - starts_B1).max()), seq_len):
            positions_BT = starts_B1 + at + np.arange(seq_len)
            yield gather(ids, positions_BT, starts_B1, stops_B1, at == 0), positions_BT


def sliding(ids: np.ndarray, segments_N2: np.ndarray, rows: int, window: Window) -> Batches:
    """For a fixed context: a row is a window, of which `stride` positions are scored."""
    counts_N = -(-np.diff(segments_N2)[:, 0] // window.stride)
    places = Ragged.of((), counts_N).places
    windows = np.column_stack([np.repeat(segments_N2, counts_N, axis=0), places * window.stride])
    for starts_B1, stops_B1, firsts_B1 in _groups(windows, rows):
        lefts_B1, bounds = window.start(firsts_B1), (starts_B1, stops_B1, True)
        inputs_BT = gather(ids, starts_B1 + lefts_B1 + np.arange(window.context), *bounds).inputs
        positions_BS = starts_B1 + firsts_B1 + np.arange(window.stride)
        offsets_B = (firsts_B1 - lefts_B1)[:, 0].astype(np.int32)
        batch = gather(ids, positions_BS, *bounds)._replace(inputs=inputs_BT, offsets=offsets_B)
        yield batch, positions_BS


def _groups(table_NK: np.ndarray, rows: int) -> np.ndarray:
    """[groups, K, rows, 1], filled up with empty segments."""
    padded = np.pad(table_NK, ((0, -len(table_NK) % rows), (0, 0)))
    return padded.reshape(-1, rows, table_NK.shape[1]).swapaxes(1, 2)[..., None]
