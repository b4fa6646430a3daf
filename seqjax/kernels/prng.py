"""A JAX random generator for dropout masks and noise words, at a tenth of Threefry's cost.

Like Threefry it hashes a counter with a key, so a draw is the same on any number of devices. The
hash is two keyed rounds of MurmurHash3's 32-bit finaliser, which fuse into the code that uses them.
"""

import math
from collections.abc import Sequence

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np

from seqjax.kernels.tuning import prevent_cpu_fusion

_SPLIT, _FOLD = np.uint32(0x9E3779B9), np.uint32(0x7F4A7C15)


def _mix(x: jax.Array) -> jax.Array:
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


def _hash(key: jax.Array, counters: jax.Array) -> jax.Array:
    return _mix(_mix(counters ^ key[0]) + key[1])


def _counters(shape: Sequence[int]) -> jax.Array:
    return jax.lax.iota(np.uint32, math.prod(shape)).reshape(shape)


def _derive(key: jax.Array, counters: jax.Array, purpose: np.uint32) -> jax.Array:
    """A new key for each counter. Fused on a CPU, it would be derived again for each number."""
    halves = _hash(key + purpose, counters), _hash(key[::-1] - purpose, counters)
    return prevent_cpu_fusion(jnp.stack(halves, axis=-1))


def _bits(key: jax.Array, width: int, shape: Sequence[int]) -> jax.Array:
    if width > 32:
        return jax.random.bits(jax.random.wrap_key_data(key, impl="threefry2x32"), shape, "uint64")
    return _hash(key, _counters(shape)).astype(f"uint{width}")


_GENERATOR = jax.extend.random.define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _mix(seed.astype(np.uint32) + np.array([_SPLIT, _FOLD])),
    split=lambda key, shape: _derive(key, _counters(shape), _SPLIT),
    fold_in=lambda key, data: _derive(key, jnp.asarray(data, np.uint32), _FOLD),
    random_bits=_bits,
    name="seqjax_murmur",
)


def derive_step_key(seed: jax.Array | int, step: jax.Array | int) -> jax.Array:
    """Returns the key of step `step` of the run with seed `seed`."""
    return jax.random.fold_in(jax.random.key(seed, impl=_GENERATOR), step)
