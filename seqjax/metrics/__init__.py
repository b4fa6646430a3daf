"""Scores of outputs against references. No JAX."""
