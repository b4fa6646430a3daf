"""Rows that each hold several sequences, end to end."""

from typing import Any, NamedTuple


class Packed(NamedTuple):
    """Arrays [B, T], which are all 0 for padding.

    Attributes:
      ids: the tokens.
      segments: which example of its row a token belongs to, from 1.
      positions: how many tokens of its sequence come before it.
      remaining: how many come after it.
    """

    ids: Any
    segments: Any
    positions: Any
    remaining: Any

    @property
    def real(self) -> Any:
        return self.segments > 0

    def sees(self, other: "Packed") -> Any:
        """[B, T, S]: whether a token here and one there belong to the same example."""
        return self.segments[:, :, None] == other.segments[:, None, :]

    def starts_in(self, other: "Packed") -> Any:
        """[B, T]: the column at which each token's example starts there."""
        return self.sees(other).argmax(-1)
