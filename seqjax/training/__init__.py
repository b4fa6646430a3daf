"""The one training loop and its parts. Knows no task by name."""
