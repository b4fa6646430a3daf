"""NumPy's default random stream, PCG64 (O'Neill, 2014), evaluated in parallel in JAX.

The state follows s[n + 1] = A s[n] + c modulo 2^128, so s[n + k] = s[n] + G[k] (s[n + 1] - s[n]),
where G[k] = 1 + A + ... + A^(k - 1). The host jumps to the start of each block of the stream, and
the device applies this formula within the blocks. A 128-bit integer is eight 16-bit limbs, so that
no product needs more than 32 bits.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_MODULUS = 2**128
_LIMB_COUNT = 8
_MIN_BLOCK_SIZE = 16
_MAX_BLOCK_SIZE = 2**16


class StreamBlocks(NamedTuple):
    """A stream as B blocks of K states, K a multiple of 16. Arrays are uint16, lowest limb first.

    Attributes:
      states_8B: s[n] at the start of each block.
      differences_8B: s[n + 1] - s[n] there.
      series_8K: G[1] to G[K].
    """

    states_8B: np.ndarray
    differences_8B: np.ndarray
    series_8K: np.ndarray


def split_stream(generator: np.random.Generator, count: int) -> StreamBlocks:
    """Returns the blocks that cover the first `count` float32 draws of an unused `generator`."""
    state_count = -(-count // 2)
    block_size = min(_MAX_BLOCK_SIZE, max(_MIN_BLOCK_SIZE, 1 << state_count.bit_length()))
    series_8K, block_series = _compute_series(block_size)
    initial = generator.bit_generator.state["state"]
    state, states, differences = initial["state"], [], []
    for _ in range(0, state_count, block_size):
        states.append(state)
        differences.append(((_MULTIPLIER - 1) * state + initial["inc"]) % _MODULUS)
        state = (state + block_series * differences[-1]) % _MODULUS
    return StreamBlocks(_split_limbs(states), _split_limbs(differences), series_8K)


def draw_uniform_pairs(blocks: StreamBlocks) -> tuple[jax.Array, jax.Array]:
    """Returns the even and the odd elements of `generator.random(2 B K, np.float32)`.

    They are separate because XLA would store the 64-bit outputs in order to interleave them.
    """
    states_8B, differences_8B, series_8K = (jnp.asarray(x, np.uint32) for x in blocks)
    limbs = _multiply_add(series_8K[:, None], differences_8B[..., None], states_8B[..., None])
    words = [limbs[index] | limbs[index + 1] << 16 for index in range(0, _LIMB_COUNT, 2)]
    # The output is the XOR of the state's halves, rotated right by its top six bits. Its low
    # 32 bits are drawn first.
    low, high = words[0] ^ words[2], words[1] ^ words[3]
    is_swapped, shift = words[3] >> 31 == 1, words[3] >> 26 & 31
    low, high = jnp.where(is_swapped, high, low), jnp.where(is_swapped, low, high)

    def draw_uniform(word: jax.Array, upper_word: jax.Array) -> jax.Array:
        bits = word >> shift | (upper_word << 1) << (31 - shift)
        return (bits.ravel() >> 8).astype(np.float32) * 2.0**-24

    return draw_uniform(low, high), draw_uniform(high, low)


def _multiply_add(a: jax.Array, b: jax.Array, c: jax.Array) -> list[jax.Array]:
    """Returns the limbs of a b + c modulo 2^128. The first axis of each argument is its limbs."""
    a_limbs, b_limbs, limbs, carry = list(a), list(b), [], jnp.uint32(0)
    for index, addend in enumerate(c):
        products = [a_limbs[n] * b_limbs[index - n] for n in range(index + 1)]
        total = sum((product & 0xFFFF for product in products), addend + carry)
        limbs.append(total & 0xFFFF)
        carry = sum((product >> 16 for product in products), total >> 16)
    return limbs


@functools.cache
def _compute_series(block_size: int) -> tuple[np.ndarray, int]:
    """Returns the limbs of G[1] to G[block_size], and the last of them as an integer."""
    ones = itertools.repeat(1, block_size)
    series = list(itertools.accumulate(ones, lambda g, one: (_MULTIPLIER * g + one) % _MODULUS))
    return _split_limbs(series), series[-1]


def _split_limbs(values: Sequence[int]) -> np.ndarray:
    data = b"".join(value.to_bytes(2 * _LIMB_COUNT, "little") for value in values)
    return np.ascontiguousarray(np.frombuffer(data, "<u2").reshape(-1, _LIMB_COUNT).T)
