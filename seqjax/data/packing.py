"""Examples end to end in rows of one length: little is padding, and one shape is compiled."""

import functools
import hashlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from seqjax import schema
from seqjax.data import cache
from seqjax.data.packed import Packed
from seqjax.data.ragged import Ragged

SCORED_TOKENS = 1024
"""About the size of a batch that is only scored."""
_SLACK, _LONG_WORK = 1.02, 10**7


class Rows:
    """Examples in rows. An example has a sequence on each side, such as a source and a target.

    Args:
      sides: the sequences.
      capacities: the length of a row, for the first sides. The others get the room that they need.
      rounds: how hard to try for full rows.
    """

    def __init__(
        self, sides: Sequence[Ragged], capacities: Sequence[int], rounds: int = 200
    ) -> None:
        self.sides = sides
        lengths_NS = np.column_stack([side.lengths for side in sides[: len(capacities)]])
        rows_N = _remembered(lengths_NS, np.array(capacities), rounds)
        self.count = int(rows_N.max()) + 1
        sizes = np.bincount(rows_N, minlength=self.count + 1)  # The last row is empty.
        self.members = Ragged.of(np.argsort(rows_N, kind="stable"), sizes)
        needed = (np.bincount(rows_N, side.lengths).max() for side in sides[len(capacities) :])
        self.padding = float(1 - lengths_NS.sum() / (self.count * sum(capacities)))
        self.capacities = [*capacities, *(round_up(int(most), 4) for most in needed)]

    def lay(self, members: Ragged) -> tuple[Packed, ...]:
        """Each side of these rows of examples."""
        return tuple(
            lay(side, size, members) for side, size in zip(self.sides, self.capacities, strict=True)
        )

    def batches(self) -> Iterator[tuple[Packed, ...]]:
        """Every row once, in batches of one shape."""
        size = min(
            math.ceil(SCORED_TOKENS / self.capacities[0]), 1 << (self.count - 1).bit_length()
        )
        for first in range(0, self.count, size):
            yield self.lay(self.members.take(np.minimum(first + np.arange(size), self.count)))


def lay(side: Ragged, capacity: int, members: Ragged) -> Packed:
    """Rows of `capacity` places. `members` lists the sequences of each."""
    some = side.take(members.values)
    rows = members.owners[some.owners]
    columns = np.arange(len(rows)) - some.offsets[members.offsets][rows]
    remaining = some.lengths[some.owners] - 1 - some.places
    laid = np.zeros((len(Packed._fields), len(members), capacity), np.int32)
    laid[:, rows, columns] = some.values, members.places[some.owners] + 1, some.places, remaining
    return Packed(*laid)


def _remembered(lengths_NS: np.ndarray, capacities_S: np.ndarray, rounds: int) -> np.ndarray:
    """`assign`, from the cache if it would take long."""
    if len(lengths_NS) * rounds < _LONG_WORK:
        return assign(lengths_NS, capacities_S, rounds)

    def build(folder: Path) -> None:
        cache.write(folder / "rows.i32", [assign(lengths_NS, capacities_S, rounds).astype("i4")])

    identity = hashlib.sha256(lengths_NS.tobytes()).hexdigest(), capacities_S.tolist(), rounds
    return cache.mapped(cache.entry(("rows", identity), build)[1] / "rows.i32")


def assign(lengths_NS: np.ndarray, capacities_S: np.ndarray, rounds: int) -> np.ndarray:
    """A row for each example. No seed is involved.

    Hardly more rows are opened than a perfect packing would fill, each with one of the longest
    examples. In rounds, those that are left each meet a placed example at random. They join its row
    if there is room, or else take its place if they are longer. So the ones left over get shorter.
    """
    assert (lengths_NS <= capacities_S).all()
    rng, sizes_N = np.random.default_rng(0), (lengths_NS / capacities_S).sum(1)
    left, rows_N, opened = np.arange(len(sizes_N)), np.zeros(len(sizes_N), int), 0
    while len(left):
        left = left[np.argsort(-sizes_N[left], kind="stable")]
        count = min(math.ceil(_SLACK * (lengths_NS[left].sum(0) / capacities_S).max()), len(left))
        placed, left = left[:count], left[count:]
        rows_N[placed], room_RS = opened + np.arange(count), capacities_S - lengths_NS[placed]
        for _ in range(rounds + 4 * len(left) // count):
            if not len(left):
                break
            met = rng.integers(len(placed), size=min(len(left), 2 * count))
            rows, once = np.unique(rows_N[placed[met]] - opened, return_index=True)
            some = rng.permutation(len(rows))
            rows, met, new = rows[some], met[once][some], left[: len(some)]
            old = placed[met]
            joins = (lengths_NS[new] <= room_RS[rows]).all(1)
            swaps = (lengths_NS[new] - lengths_NS[old] <= room_RS[rows]).all(1)
            swaps &= ~joins & (sizes_N[new] > sizes_N[old])
            moves = joins | swaps
            room_RS[rows] += swaps[:, None] * lengths_NS[old] - moves[:, None] * lengths_NS[new]
            rows_N[new[moves]], placed[met[swaps]] = opened + rows[moves], new[swaps]
            placed = np.concatenate([placed, new[joins]]) if joins.any() else placed
            left = np.concatenate([left[len(new) :], np.where(swaps, old, new)[~joins]])
        opened += count
    return rows_N


def scoring_batches(ids: Ragged, places: Ragged) -> Iterator[tuple[Packed, ...]]:
    """Texts, some places in each, and the numbers of those places; in a few shapes.

    Rows are as short as most of the texts allow, and the longest few get rows of their own.
    """
    sides = ids, places, places.holding(np.arange(len(places.values)))
    many = len(ids) > 100
    widths = widths_for(ids.lengths, 64 if many else 32)  # Longer rows fill better.
    usual = int(np.quantile(widths, 0.9, method="higher")) if many else widths.max()
    for some in filter(len, map(np.flatnonzero, (widths <= usual, widths > usual))):
        yield from Rows([side.take(some) for side in sides], [int(widths[some].max())], 8).batches()


def widths_for(lengths: np.ndarray, least: int) -> np.ndarray:
    """The power of two that holds each length, so that few shapes are compiled."""
    return 2 ** np.ceil(np.log2(np.maximum(lengths, least))).astype(int)


def round_up(size: int, multiple: int = 8) -> int:
    return max(size + -size % multiple, multiple)


def capacities_for(sides: Sequence[Ragged]) -> list[int]:
    """Row lengths that hold the longest sequences, and that fill at about the same pace."""
    ratio = max(side.lengths.max() / side.lengths.mean() for side in sides)
    return [round_up(math.ceil(ratio * side.lengths.mean() - 1e-6), 2) for side in sides]


class Batcher:
    """An epoch has each example once, in an order that depends on the seed and the epoch alone.

    A batch has `train.batch_size` examples on average, or the rows that hold `train.batch_tokens`.
    """

    def __init__(self, rows: Rows, train: schema.Train) -> None:
        self.rows, examples = rows, len(rows.sides[0])
        size = train.batch_size * rows.count / examples
        size = train.batch_tokens // max(rows.capacities) if train.batch_tokens else round(size)
        self.size = min(max(size, 1), rows.count)
        self.steps_per_epoch = math.ceil(rows.count / self.size)
        lengths_SN = np.array([side.lengths for side in rows.sides])
        self._kinds_N = np.ravel_multi_index(tuple(lengths_SN), tuple(lengths_SN.max(1) + 1))
        self._order = functools.lru_cache(maxsize=64)(self._shuffle)

    def __call__(self, steps: np.ndarray, seed: int) -> tuple[Packed, ...]:
        batches = [self._batch(*divmod(int(step), self.steps_per_epoch), seed) for step in steps]
        return tuple(Packed(*np.stack(side, axis=1)) for side in zip(*batches, strict=True))

    def _batch(self, epoch: int, step: int, seed: int) -> tuple[Packed, ...]:
        rows_KB, stand_ins_N = self._order(seed, epoch)
        members = self.rows.members.take(rows_KB[step])
        return self.rows.lay(members.holding(stand_ins_N[members.values]))

    def _shuffle(self, seed: int, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each step. Examples of equal lengths swap places, so rows change too."""
        rng = np.random.default_rng([seed, epoch])
        rows = np.minimum(rng.permutation(self.steps_per_epoch * self.size), self.rows.count)
        stand_ins_N = np.empty(len(self._kinds_N), np.int32)
        drawn_N = rng.permutation(len(self._kinds_N))
        by_kind = np.argsort(self._kinds_N[drawn_N], kind="stable")
        stand_ins_N[np.argsort(self._kinds_N, kind="stable")] = drawn_N[by_kind]
        return rows.reshape(-1, self.size), stand_ins_N
