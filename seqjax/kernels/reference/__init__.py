"""Plain `jax.numpy` definitions, differentiated by JAX. They specify every operation."""
