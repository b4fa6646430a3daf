"""Selects the kernel implementation. No other numerical code inspects the backend."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import jax

type Implementation = Literal["reference", "cpu", "gpu"]


class _Selection(NamedTuple):
    implementation: Implementation | Literal["auto"] = "auto"
    platform: str | None = None


# Part of the `jax.jit` cache key, so a function is traced again under another selection.
_selection = jax.make_user_context(_Selection())


@contextlib.contextmanager
def select_implementation(
    implementation: Implementation | Literal["auto"], platform: str | None = None
) -> Iterator[None]:
    """Sets the implementation for the functions that any thread traces in this context.

    Args:
      implementation: `auto` is `cpu` on a CPU, and `gpu` on any accelerator, a TPU included.
      platform: `cpu`, `cuda` or `tpu`, to trace for a platform other than the default device's.
    """
    previous = _selection.get_global()
    _selection.set_global(_Selection(implementation, platform))
    try:
        yield
    finally:
        _selection.set_global(previous)


def get_platform() -> str:
    """Returns the platform that is traced for: `cpu`, `cuda`, `rocm` or `tpu`."""
    if platform := _selection.value.platform:
        return platform
    device = _get_default_device()
    if device.platform != "gpu":
        return device.platform
    return "cuda" if "cuda" in device.client.platform_version else "rocm"


def resolve_implementation(implementation: Implementation | None = None) -> Implementation:
    """Returns `implementation`, or if it is None the selected one."""
    selected = implementation or _selection.value.implementation
    if selected != "auto":
        return selected
    return "cpu" if get_platform() == "cpu" else "gpu"


def choose_variant(
    implementation: Implementation | None, reference: Any, cpu: Any = None, gpu: Any = None
) -> Any:
    """Returns the argument that `implementation` names, or `reference` if that one is None."""
    variant = {"cpu": cpu, "gpu": gpu}.get(resolve_implementation(implementation))
    return reference if variant is None else variant


def has_cudnn_attention() -> bool:
    """Returns whether cuDNN's fused attention, which needs Ampere or later, can be compiled."""
    if get_platform() != "cuda":
        return False
    device = _get_default_device()
    if device.platform == "gpu":
        return float(device.compute_capability) >= 8
    return jax.__version_info__ < (0, 12)


def _get_default_device() -> jax.Device:
    device = jax.config.values["jax_default_device"]
    return device if isinstance(device, jax.Device) else jax.local_devices(backend=device)[0]
