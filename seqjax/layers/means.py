"""The mean of word2vec and fastText."""

import jax


@jax.custom_jvp
def bag_mean(sums: jax.Array, counts: jax.Array) -> jax.Array:
    """`sums / counts`, with the gradient of `sums`.

    Each row in the bag then takes a whole step, so the mean learns as fast as a single row would.
    """
    return sums / counts


bag_mean.defjvps(lambda d_sums, *_: d_sums, None)
