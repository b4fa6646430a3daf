"""Choosing tokens from a model's distributions. Pure: no files, no clock, no configs."""
