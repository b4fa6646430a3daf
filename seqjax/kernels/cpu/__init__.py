"""Implementations for a CPU: cache-sized chunks, forced layouts and data-dependent loops."""
