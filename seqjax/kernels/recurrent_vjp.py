"""The recurrent scan, whose backward pass forms the kernel's gradient in one product."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from seqjax.kernels.matmul_vjp import Layout
from seqjax.kernels.precision import cast_to_compute_dtype, multiply_to_float32
from seqjax.kernels.reference.recurrent_scan import StateResets, advance_cell
from seqjax.kernels.reference.rnn_cells import Cell, GateLayout, State
from seqjax.kernels.sharding import shard_along_axis


class Schedule(NamedTuple):
    """How a backend runs the scan.

    Attributes:
      unroll: the time steps in one iteration of the loop.
      recomputes: whether a time step stores only what the next one needs. The cell's residuals
        and the gradients of its inputs are then computed for all time steps at once.
    """

    layout: Layout
    gate_layout: GateLayout
    unroll: int = 1
    recomputes: bool = False


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def scan_recurrent(schedule: Schedule, cell: Cell, *inputs: Any) -> tuple[jax.Array, State]:
    """`reference.recurrent_scan.scan_recurrent`, under `schedule`."""
    return _forward(schedule, cell, *inputs)[0]


def _forward(
    schedule: Schedule,
    cell: Cell,
    kernel_HG: jax.Array,
    bias_G: jax.Array,
    x_TBG: jax.Array,
    state: State,
    resets: StateResets | None,
) -> tuple[tuple[jax.Array, State], Any]:
    kernel_HG = cast_to_compute_dtype(kernel_HG)
    step = functools.partial(advance_cell, cell, schedule.gate_layout, kernel_HG, bias_G)
    last_state, records = jax.lax.scan(step, state, (x_TBG, resets), unroll=schedule.unroll)
    saved = records.residuals
    if schedule.recomputes:
        forward = jax.vmap(functools.partial(cell.forward, schedule.gate_layout))
        saved = forward(x_TBG, records.r, records.previous_state)[1]
    return (records.output, last_state), (kernel_HG, state[0], records.output, saved, resets)


def _backward(
    schedule: Schedule, cell: Cell, residuals: Any, gradients: tuple[jax.Array, State]
) -> tuple[Any, ...]:
    kernel_HG, first_BH, outputs_TBH, saved, resets = residuals
    d_outputs_TBH, d_last_state = gradients
    kernel_GH = schedule.layout.transpose_left(kernel_HG)

    def step_backward(d_state: State, inputs: Any) -> tuple[State, Any]:
        d_output_BH, saved, reset = inputs
        d_state = (d_state[0] + d_output_BH, *d_state[1:])
        d_x, d_r, (d_h, *d_rest) = cell.backward(saved, d_state)
        stored = d_state if schedule.recomputes else (d_x, d_r)
        d_state = (d_h + multiply_to_float32(d_x if d_r is None else d_r, kernel_GH), *d_rest)
        if not reset:
            return d_state, (stored, None)
        d_reset = StateResets(jnp.zeros_like(reset.keep_mask), reset.initial_state and d_state)
        return StateResets(reset.keep_mask).reset_state(d_state), (stored, d_reset)

    inputs = d_outputs_TBH, saved, resets
    d_first_state, (stored, d_resets) = jax.lax.scan(
        step_backward, d_last_state, inputs, reverse=True, unroll=schedule.unroll
    )
    d_x_TBG, d_r_TBG = jax.vmap(cell.backward)(saved, stored)[:2] if schedule.recomputes else stored
    d_r_NG = shard_along_axis(jax.lax.collapse(d_x_TBG if d_r_TBG is None else d_r_TBG, 0, 2))
    previous_TBH = jnp.concatenate([first_BH[None], outputs_TBH[:-1]])
    previous_TBH = resets.reset_state((previous_TBH,))[0] if resets else previous_TBH
    previous_NH = cast_to_compute_dtype(jax.lax.collapse(previous_TBH, 0, 2))
    d_kernel_HG = multiply_to_float32(schedule.layout.transpose_left(previous_NH), d_r_NG)
    return d_kernel_HG, d_r_NG.sum(0), d_x_TBG, d_first_state, d_resets


scan_recurrent.defvjp(_forward, _backward)
