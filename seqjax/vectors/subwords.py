"""fastText's hashed character n-grams (Bojanowski et al., 2017)."""

import dataclasses
from collections.abc import Sequence

import numpy as np

_FNV_BASIS, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)


def ngram_buckets(
    words: Sequence[str], min_n: int, max_n: int, buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    """The buckets of the n-grams of each `<word>`, in fastText's order.

    An n-gram has `min_n` to `max_n` characters, and is never a lone bracket. Its hash is FNV-1a
    over its UTF-8 bytes, sign-extended as C++ does with a `char`.

    Returns:
      Offsets [len(words) + 1] and int32 ids. Word i has `ids[offsets[i] : offsets[i + 1]]`.
    """
    lengths_W = np.fromiter(map(len, words), np.int64, len(words)) + 2
    sizes = range(max(min_n, 1), min(max_n, int(lengths_W.max(initial=0))) + 1)
    if not sizes or not buckets:
        return np.zeros(len(words) + 1, np.int64), np.zeros(0, np.int32)
    text = np.frombuffer(f"<{'><'.join(words)}>".encode(), np.int8)
    starts_C = np.flatnonzero(text >= -64)  # The bytes below continue a character.
    widths_C = np.diff(starts_C, append=len(text))
    first_bytes_C = text[starts_C].astype(np.uint32)

    # Column n holds the hash of the n characters from each position. Each pass adds a character.
    hashes_C = np.full(len(starts_C), _FNV_BASIS)
    ids_CN = np.zeros((len(starts_C), len(sizes)), np.int32)
    for n in range(1, sizes.stop):
        hashes_C = (hashes_C[: len(starts_C) - n + 1] ^ first_bytes_C[n - 1 :]) * _FNV_PRIME
        for byte in range(1, widths_C.max()):
            wide = np.flatnonzero(widths_C[n - 1 :] > byte)
            more = text[starts_C[wide + n - 1] + byte].astype(np.uint32)
            hashes_C[wide] = (hashes_C[wide] ^ more) * _FNV_PRIME
        if n in sizes:
            ids_CN[: len(hashes_C), n - sizes.start] = hashes_C % np.uint32(buckets)

    ends_W = np.cumsum(lengths_W)
    left_C = np.repeat(ends_W, lengths_W) - np.arange(len(starts_C))
    inside_CN = left_C[:, None] >= np.array(sizes)
    if 1 in sizes:
        inside_CN[ends_W - lengths_W, 0] = inside_CN[ends_W - 1, 0] = False
    return np.append(0, np.cumsum(inside_CN.sum(axis=1))[ends_W - 1]), ids_CN[inside_CN]


def rows_of(ids: np.ndarray, used: np.ndarray, buckets: int) -> np.ndarray:
    """The place of each bucket in the list `used`, or -1."""
    rows = np.full(buckets, -1, np.int32)
    rows[used] = np.arange(len(used))
    return rows[ids]


@dataclasses.dataclass(frozen=True, eq=False)
class Subwords:
    """Vectors for n-grams of `min_n` to `max_n` characters, hashed into `buckets`.

    `table` has a row for each bucket, or only for the buckets `used`. The others are zero.
    """

    min_n: int
    max_n: int
    buckets: int
    table: np.ndarray
    used: np.ndarray | None = None

    def vectors(self, words: Sequence[str], own_WD: np.ndarray | None = None) -> np.ndarray:
        """Each word's mean over its n-grams' rows and, if given, its own row. Zero with neither."""
        from scipy.sparse import csr_array

        offsets, ids = ngram_buckets(words, self.min_n, self.max_n, self.buckets)
        present = np.ones(len(ids), np.float32)
        if self.used is not None:
            rows = rows_of(ids, self.used, self.buckets)
            present, ids = (rows >= 0).astype(np.float32), np.maximum(rows, 0)
        sums_WD = csr_array((present, ids, offsets), (len(words), len(self.table))) @ self.table
        counts_W = np.diff(offsets).astype(np.float32)
        if own_WD is not None:
            sums_WD += own_WD
            counts_W += 1
        sums_WD /= np.maximum(counts_W, 1)[:, None]
        return sums_WD
