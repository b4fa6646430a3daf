"""Picking columns, row by row."""

from typing import Any

import jax


def take(x_BT: Any, columns_BE: Any) -> Any:
    """Some columns of each row, [B, E, ...]."""
    return jax.vmap(lambda row, at: row.at[at].get(mode="clip"))(x_BT, columns_BE)
