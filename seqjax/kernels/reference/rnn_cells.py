"""Recurrent cells, each as its element-wise step and that step's derivative.

A cell never multiplies matrices. It is given `x`, the projected input, and `r`, the projected
previous output, both [B, gates * H]. `recurrent_scan` does the products and the scan.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

State = tuple[jax.Array, ...]
"""Arrays of shape [B, H]. The first is the cell's output."""

type Activation = Callable[[jax.Array, Any], jax.Array]
type GateLayout = Callable[[Activation, jax.Array, jax.Array, Sequence[float]], list[jax.Array]]
"""(activation, x, r, a scale for each gate) -> activation(x + r, scale) of each gate, [B, H]."""


def activate_gates_separately(
    activation: Activation, x: jax.Array, r: jax.Array, scales: Sequence[float]
) -> list[jax.Array]:
    """Every intermediate has the shape [B, H], so a GPU runs the whole cell as one kernel."""
    blocks = zip(*(jnp.split(a, len(scales), axis=-1) for a in (x, r)), scales, strict=True)
    return [activation(x_BH + r_BH, scale) for x_BH, r_BH, scale in blocks]


def activate_gates_jointly(
    activation: Activation, x: jax.Array, r: jax.Array, scales: Sequence[float]
) -> list[jax.Array]:
    """One call over all columns, with which a CPU runs the scan 2.5 times as fast."""
    scale_G = np.repeat(np.array(scales, np.float32), x.shape[-1] // len(scales))
    return jnp.split(activation(x + r, scale_G), len(scales), axis=-1)


def _apply_scaled_tanh(a: jax.Array, scale: Any) -> jax.Array:
    """Returns tanh(a) for a `scale` of 1, and sigmoid(a) for 0.5."""
    return jnp.tanh(a * scale) * scale + (1 - scale)


class Cell(NamedTuple):
    """A kind of recurrent cell.

    Attributes:
      gates: how many blocks of H columns the projections have.
      states: how many arrays the state has.
      forward: (a `GateLayout`, x, r, state) -> (new state, what `backward` needs).
      backward: (that, gradient of the new state) -> gradients of x, of r (None where it equals
        that of x) and of the old state, apart from the path through r.
      recurrent_bias: whether the last block of r has a bias of its own.
    """

    gates: int
    states: int
    forward: Callable[[GateLayout, jax.Array, jax.Array, State], tuple[State, Any]]
    backward: Callable[[Any, State], tuple[jax.Array, jax.Array | None, State]]
    recurrent_bias: bool = False


def _rnn(_: GateLayout, x: jax.Array, r: jax.Array, state: State) -> tuple[State, Any]:
    """h = tanh(x + r) (Elman, 1990)."""
    h = jnp.tanh(x + r)
    return (h,), h


def _rnn_backward(h: jax.Array, d_state: State) -> tuple[jax.Array, None, State]:
    return d_state[0] * (1 - h * h), None, (jnp.zeros_like(h),)


def _gru(activate: GateLayout, x: jax.Array, r: jax.Array, state: State) -> tuple[State, Any]:
    """h = z h + (1 - z) tanh(x_n + reset r_n): the reset gate follows the product, as in Flax."""
    (h,) = state
    n = 2 * h.shape[-1]
    reset, z, _ = activate(_apply_scaled_tanh, x, r, (0.5, 0.5, 0.5))
    new = jnp.tanh(x[:, n:] + reset * r[:, n:])
    return (new + z * (h - new),), (reset, z, new, r[:, n:], h)


def _gru_backward(saved: Any, d_state: State) -> tuple[jax.Array, jax.Array, State]:
    reset, z, new, r_new, h = saved
    (d_h,) = d_state
    d_new = d_h * (1 - z) * (1 - new * new)
    d_gates = [d_new * r_new * reset * (1 - reset), d_h * (h - new) * z * (1 - z)]
    d_x = jnp.concatenate([*d_gates, d_new], axis=-1)
    d_r = jnp.concatenate([*d_gates, d_new * reset], axis=-1)
    return d_x, d_r, (d_h * z,)


def _lstm(activate: GateLayout, x: jax.Array, r: jax.Array, state: State) -> tuple[State, Any]:
    """c = f c + i g and h = o tanh c, with the gates in the order i, f, g, o."""
    _, c = state
    i, f, g, o = activate(_apply_scaled_tanh, x, r, (0.5, 0.5, 1, 0.5))
    new_c = f * c + i * g
    squashed = jnp.tanh(new_c)
    slopes = [g * i * (1 - i), c * f * (1 - f), i * (1 - g * g), squashed * o * (1 - o)]
    return (o * squashed, new_c), (slopes, o * (1 - squashed * squashed), f)


def _lstm_backward(saved: Any, d_state: State) -> tuple[jax.Array, None, State]:
    slopes, through_output, f = saved
    d_h, d_c = d_state
    d_c += d_h * through_output
    d_gates = [d * slope for d, slope in zip((d_c, d_c, d_c, d_h), slopes, strict=True)]
    return jnp.concatenate(d_gates, axis=-1), None, (jnp.zeros_like(d_h), d_c * f)


CELLS = {
    "rnn": Cell(1, 1, _rnn, _rnn_backward),
    "gru": Cell(3, 1, _gru, _gru_backward, recurrent_bias=True),
    "lstm": Cell(4, 2, _lstm, _lstm_backward),
}
