"""Describes the device and the libraries that a benchmark runs on."""

import contextlib
import importlib.metadata
import os
import platform
from typing import NamedTuple

XLA_MEMORY_FRACTION = 0.75
"""The fraction of a GPU's memory that XLA reports as its limit by default."""
LIBRARIES = ("jax", "flax", "torch", "triton", "transformers", "nvidia-cudnn-cu13")


class Device(NamedTuple):
    """JAX's default device. For a CPU, `gigabytes` is the host's memory."""

    name: str
    is_accelerator: bool
    gigabytes: float


def inspect_device() -> Device:
    """Returns the default device. The calling process holds device memory from then on."""
    import jax

    from seqjax import devices, machine

    statistics = jax.local_devices()[0].memory_stats()
    memory = statistics["bytes_limit"] / XLA_MEMORY_FRACTION if statistics else machine.memory()
    return Device(devices.kind(), jax.default_backend() != "cpu", memory / 1e9)


def count_cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def format_versions() -> str:
    """Returns the versions of Python and of the installed `LIBRARIES`."""
    versions = [f"Python {platform.python_version()}"]
    for name in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    return ", ".join(versions)
