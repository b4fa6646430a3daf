"""Layers put together: ids in, hidden states out."""
