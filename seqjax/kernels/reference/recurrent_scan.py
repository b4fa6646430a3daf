"""A recurrent cell, scanned over time."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from seqjax.kernels.precision import multiply_to_float32
from seqjax.kernels.reference.rnn_cells import Cell, GateLayout, State, activate_gates_separately


class StateResets(NamedTuple):
    """Where a row continues with another sequence, and from which state.

    Attributes:
      keep_mask: [T, B, 1]; 0 before a sequence's first step, and elsewhere 1.
      initial_state: arrays [T, B, H] that are zero where `keep_mask` is 1. None means zeros.
    """

    keep_mask: jax.Array
    initial_state: State | None = None

    @classmethod
    def from_starts(cls, is_start_TB: jax.Array, states: State | None = None) -> "StateResets":
        is_start_TB1 = is_start_TB[..., None].astype(jnp.float32)
        return cls(1 - is_start_TB1, states and tuple(x * is_start_TB1 for x in states))

    def reset_state(self, state: State) -> State:
        return tuple(
            x * self.keep_mask + (self.initial_state[index] if self.initial_state else 0)
            for index, x in enumerate(state)
        )


class StepRecord(NamedTuple):
    """What a time step produced, and the cell's inputs but for `x`."""

    output: jax.Array
    residuals: Any
    r: jax.Array
    previous_state: State


def advance_cell(
    cell: Cell,
    gate_layout: GateLayout,
    kernel_HG: jax.Array,
    bias_G: jax.Array,
    state: State,
    inputs: Any,
) -> tuple[State, StepRecord]:
    """Takes one time step. `inputs` are that step's `x` and `StateResets`, if any."""
    x_BG, resets = inputs
    previous_state = resets.reset_state(state) if resets else state
    r_BG = multiply_to_float32(previous_state[0], kernel_HG) + bias_G
    state, residuals = cell.forward(gate_layout, x_BG, r_BG, previous_state)
    return state, StepRecord(state[0], residuals, r_BG, previous_state)


def scan_recurrent(
    cell: Cell,
    kernel_HG: jax.Array,
    bias_G: jax.Array,
    x_TBG: jax.Array,
    state: State,
    resets: StateResets | None,
) -> tuple[jax.Array, State]:
    step = functools.partial(advance_cell, cell, activate_gates_separately, kernel_HG, bias_G)
    last_state, records = jax.lax.scan(step, state, (x_TBG, resets))
    return records.output, last_state
