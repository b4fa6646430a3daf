"""Layer normalisation (Ba et al., 2016), over the last axis."""

import flax.linen as nn
import jax

from seqjax import kernels


class LayerNorm(nn.Module):
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        rows = kernels.flatten_positions(x).astype("float32")
        centered = rows - rows.mean(-1, keepdims=True)
        variance = (centered * centered).mean(-1, keepdims=True)
        return (centered * jax.lax.rsqrt(variance + self.epsilon) * scale + bias).reshape(x.shape)
