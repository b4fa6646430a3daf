"""Row updates as one gather, one step and one scatter."""

from typing import Any

import jax

from seqjax.kernels.reference import row_update as reference
from seqjax.kernels.reference.row_update import Step, UniqueRows, gather_state, scatter_state


def update_rows(
    step: Step, table: jax.Array, state: Any, gradient: UniqueRows
) -> tuple[jax.Array, Any]:
    ids, values, by_id = gradient
    if by_id or 2 * len(ids) > len(table):  # A masked pass over the table moves fewer bytes.
        return reference.update_rows(step, table, state, gradient)
    rows, row_state = gather_state((table, state), ids)
    return scatter_state((table, state), ids, step(rows, row_state, values))
