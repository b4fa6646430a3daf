"""The devices that JAX has, and the cache of programs compiled for them."""

import contextlib
from pathlib import Path

import filelock
import jax

from seqjax import files, machine, schema
from seqjax.errors import InputError

_GPU_FILES = ("/dev/nvidiactl", "/dev/kfd")
_CACHE_BYTES = 2**31


def count(launch: schema.Launch) -> int:
    """How many devices a launch trains on, over all its hosts."""
    if launch.devices > jax.device_count():
        raise InputError(f"launch.devices is {launch.devices}, but JAX has {jax.device_count()}")
    return launch.devices or jax.device_count()


def count_training_devices(options: schema.Options) -> int:
    """Returns the device count of a local launch, or of each Slurm job."""
    launch = options.launch
    return count_requested_devices(options) if launch.on == "slurm" else count(launch)


def count_requested_devices(options: schema.Options) -> int:
    """Returns the device count for a machine whose devices cannot be inspected."""
    slurm_gpus = options.slurm.gpus if options.launch.on == "slurm" else 0
    return options.launch.devices or slurm_gpus or 1


def trains_on_accelerator(options: schema.Options) -> bool:
    """Returns whether the training devices are GPUs or TPUs."""
    if options.launch.on == "slurm":
        return options.slurm.gpus > 0
    return jax.local_devices()[0].platform != "cpu"


def check_batches(configs: list[schema.Config], devices: int) -> None:
    """Refuses a batch that cannot be dealt out evenly."""
    exempt = ("ngram", *schema.EXAMPLE_MODELS)  # Their batches are filled up.
    for train in (config.train for config in configs if config.model.name not in exempt):
        if train.batch_size % (devices * train.micro_batches):
            parts = f" × train.micro_batches={train.micro_batches}" * (train.micro_batches > 1)
            raise InputError(
                f"train.batch_size={train.batch_size} must be a multiple of {devices} devices"
                f"{parts}; change it, or launch.devices"
            )


def kind() -> str:
    """The kind of device that runs the model."""
    first = jax.local_devices()[0]
    return machine.processor() if first.platform == "cpu" else first.device_kind


def describe(launch: schema.Launch) -> str:
    """The devices of a launch in words, with a word on a GPU that JAX does not use."""
    devices, hosts = count(launch), jax.process_count()
    text = kind() + f", as {devices} devices" * (devices > 1) + f" on {hosts} hosts" * (hosts > 1)
    if jax.default_backend() == "cpu" and any(Path(name).exists() for name in _GPU_FILES):
        chosen = jax.config.values["jax_platforms"]
        cause = f"JAX_PLATFORMS is {chosen}" if chosen else "check the driver and the cuda extra"
        text += f" (a GPU is present, but JAX cannot use it: {cause})"
    return text


def free_memory() -> int:
    """The bytes that each device has to spare."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["bytes_limit"] - stats["bytes_in_use"]
    # CPU devices share the machine's memory, with each other and with other programs.
    return machine.memory() // 4 // jax.local_device_count()


def check_memory(needed: int, what: str, advice: str) -> None:
    """Refuses what cannot fit on a device."""
    stats = jax.local_devices()[0].memory_stats()
    if needed > (limit := stats["bytes_limit"] if stats else machine.memory()):
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, and there are {limit / 1e9:,.1f}; "
            f"{advice}"
        )


def cache_programs() -> None:
    """Keeps compiled programs between launches, unless JAX has been given a cache already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        _drop_unfinished(folder := files.cache_folder() / "programs")
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _drop_unfinished(folder: Path) -> None:
    """Removes the programs that a kill or a full disk cut short.

    JAX writes `KEY-cache` in place and then `KEY-atime`, under a lock. It never replaces a partial
    entry, and stores no others while one lacks its time.
    """
    with contextlib.suppress(OSError), filelock.FileLock(folder / ".lockfile", timeout=1):
        names = {path.name for path in folder.iterdir()}
        for name in names:
            if name.endswith("-cache") and name.removesuffix("cache") + "atime" not in names:
                (folder / name).unlink()
