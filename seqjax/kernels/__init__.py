"""Numerical operations whose tiling and layout depend on the backend.

`reference` defines each operation, `cpu` and `gpu` contain only what differs from it, and
`dispatch` selects among them. Other packages import from this module alone.
"""

from seqjax.kernels.dispatch import get_platform, resolve_implementation, select_implementation
from seqjax.kernels.operations import (
    add_rows,
    apply_linear,
    compute_attention,
    compute_cross_entropy,
    compute_log_partition,
    multiply_grouped,
    multiply_matrices,
    multiply_transposed,
    scan_recurrent,
    sum_repeated_rows,
    update_rows,
)
from seqjax.kernels.prng import derive_step_key
from seqjax.kernels.reference.attention import AttentionMask, masked_softmax
from seqjax.kernels.reference.recurrent_scan import StateResets
from seqjax.kernels.reference.rnn_cells import CELLS, State
from seqjax.kernels.reference.row_update import UniqueRows
from seqjax.kernels.shapes import MASKED_LOGIT, ceil_divide
from seqjax.kernels.sharding import AXIS, shard_along_axis
from seqjax.kernels.tuning import (
    flatten_positions,
    get_compiler_options,
    get_group_block_size,
    get_unroll_count,
    prevent_cpu_fusion,
    transpose_operand,
)

__all__ = [
    "AXIS",
    "CELLS",
    "MASKED_LOGIT",
    "AttentionMask",
    "State",
    "StateResets",
    "UniqueRows",
    "add_rows",
    "apply_linear",
    "ceil_divide",
    "compute_attention",
    "compute_cross_entropy",
    "compute_log_partition",
    "derive_step_key",
    "flatten_positions",
    "get_compiler_options",
    "get_group_block_size",
    "get_platform",
    "get_unroll_count",
    "masked_softmax",
    "multiply_grouped",
    "multiply_matrices",
    "multiply_transposed",
    "prevent_cpu_fusion",
    "resolve_implementation",
    "scan_recurrent",
    "select_implementation",
    "shard_along_axis",
    "sum_repeated_rows",
    "transpose_operand",
    "update_rows",
]
