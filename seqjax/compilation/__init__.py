"""Compiling the training dispatch for a device that this machine need not have."""
