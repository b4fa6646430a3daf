"""Implementations for accelerators: aligned shapes, static loops and no barriers."""
