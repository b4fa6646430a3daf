"""Data, model, head and metrics put together."""
