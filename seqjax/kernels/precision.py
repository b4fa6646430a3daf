"""The compute dtype, which is bfloat16 under `jax.default_matmul_precision("bfloat16")`."""

import jax
import jax.numpy as jnp


def cast_to_compute_dtype(x: jax.Array) -> jax.Array:
    """Returns `x` as a product reads it. Cast an operand once if it is used several times."""
    return x.astype(jnp.bfloat16) if jax.default_matmul_precision.value == "bfloat16" else x


def multiply_to_float32(a: jax.Array, b: jax.Array) -> jax.Array:
    """Returns `a @ b`, with operands in the compute dtype and sums in float32."""
    operands = cast_to_compute_dtype(a), cast_to_compute_dtype(b)
    return jnp.matmul(*operands, preferred_element_type=jnp.float32)
