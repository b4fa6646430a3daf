"""Expanding a config into points, and running them."""
