"""Linear layers, whose outputs have the dtype of `seqjax.kernels.apply_linear`."""

import flax.linen as nn
import jax

from seqjax import kernels
from seqjax.layers.dropout import Rate, dropout


class Dense(nn.Module):
    """`x @ kernel + bias`, over the last axis."""

    size: int
    initializer: nn.initializers.Initializer = nn.initializers.normal(0.02)

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.initializer, (x.shape[-1], self.size))
        bias = self.param("bias", nn.initializers.zeros, (self.size,))
        flat = kernels.apply_linear(
            kernels.shard_along_axis(x.reshape(-1, x.shape[-1])), kernel, bias
        )
        return flat.reshape(*x.shape[:-1], self.size)


class MLP(nn.Module):
    """Layers of `size` rectified units, each with dropout on its input."""

    size: int
    num_layers: int

    @nn.compact
    def __call__(self, x: jax.Array, dropout_rate: Rate = None) -> jax.Array:
        for depth in range(self.num_layers):
            layer = Dense(self.size, nn.initializers.he_normal(), name=f"layer_{depth}")
            x = jax.nn.relu(layer(dropout(self, x, dropout_rate)))
        return x
