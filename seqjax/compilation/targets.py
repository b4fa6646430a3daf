"""The devices that `--compile-for` accepts. Imports no JAX."""

import importlib.util
from typing import NamedTuple

from seqjax.errors import InputError


class Target(NamedTuple):
    """A CUDA device.

    Attributes:
      memory_bytes: its nominal memory size.
      xla_config: its specification, as the text form of XLA's `GpuTargetConfigProto`.
    """

    name: str
    memory_bytes: int
    xla_config: str


_H100_CONFIG = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132
  fpus_per_core: 128
  clock_rate_ghz: 1.98
  device_memory_size: 84942979072
  memory_bandwidth: 3352320000000
  l2_cache_size: 52428800
  threads_per_warp: 32
  threads_per_block_limit: 1024
  threads_per_core_limit: 2048
  thread_dim_limit_x: 1024
  thread_dim_limit_y: 1024
  thread_dim_limit_z: 64
  block_dim_limit_x: 2147483647
  block_dim_limit_y: 65535
  block_dim_limit_z: 65535
  shared_memory_per_block: 49152
  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  registers_per_block_limit: 65536
  registers_per_core_limit: 65536
  driver_version: "13.0.0"
  runtime_version: "13.0.0"
  compile_time_toolkit_version: "13.0.0"
  dnn_version: "9.10.0"
}
"""
TARGETS = {"h100": Target("H100", 80 * 10**9, _H100_CONFIG)}


def get_target(name: str) -> Target:
    """Returns the target of a case-insensitive name, or raises `InputError`."""
    if name.lower() not in TARGETS:
        raise InputError(f"--compile-for cannot be {name!r}: it should be {' or '.join(TARGETS)}")
    return TARGETS[name.lower()]


def find_cuda_plugin() -> str:
    """Returns the module name of JAX's CUDA plugin, or raises `InputError` if it is missing."""
    for version in (13, 12):
        if importlib.util.find_spec(f"jax_cuda{version}_plugin"):
            return f"jax_plugins.xla_cuda{version}"
    raise InputError(
        "--compile-for needs JAX's CUDA plugin: install seqjax with its cuda extra, as in "
        "pip install '.[cuda]'. It does not need a GPU"
    )
