"""Checkpoints. Each holds the training state, the loop's progress and the best parameters yet."""

import contextlib
import dataclasses
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp

from seqjax import files
from seqjax.errors import InputError, SeqjaxError
from seqjax.folder import RunFolder
from seqjax.training.damage import is_sound, saved_steps, set_damaged_aside
from seqjax.training.progress import Progress
from seqjax.training.step import State

log = logging.getLogger(__name__)


class Checkpoints:
    """The two newest checkpoints, in `folder/<step>`. A kill during a save leaves them whole.

    A damaged one is passed over with a warning and, unless `read_only`, moved aside.
    """

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        # Orbax's own read_only option logs warnings. Without these, opening changes nothing.
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=not read_only,
            create=False,
            # Of several hosts, the first saves alone.
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
        folder.mkdir(exist_ok=True)
        self._folder, self._read_only = folder, read_only
        if not read_only:
            set_damaged_aside(folder)
        usable = (step for step in saved_steps(folder) if not read_only or self._can_load(step))
        self._step = next(usable, None)
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.close()

    @property
    def latest_step(self) -> int | None:
        return self._step

    def save(self, state: State, best: Any, progress: Progress) -> None:
        """`best` is written only if it differs from the state's own parameters."""
        items = {
            "params": ocp.args.StandardSave(state.params),
            "progress": ocp.args.JsonSave(dataclasses.asdict(progress)),
        }
        if jax.tree.leaves(state[1:]):
            items["training"] = ocp.args.StandardSave(state._replace(params=None))
        if _best_is_earlier(progress):
            items["best"] = ocp.args.StandardSave(jax.device_get(best))
        path = self._folder / str(progress.step)
        try:
            with _quiet():
                self._manager.save(progress.step, args=ocp.args.Composite(**items))
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            for partial in self._folder.glob(f"{path.name}.*"):
                shutil.rmtree(partial, ignore_errors=True)
            kept = f"; the checkpoint of step {self._step:,} is kept" if self._step else ""
            raise SeqjaxError(f"cannot write {path}: {_cause(error)}{kept}") from error
        self._step = progress.step
        files.seal(path)

    def progress(self) -> Progress:
        """The progress at the newest checkpoint."""
        return Progress(**self._restore("progress", ocp.args.JsonRestore()))

    def state(self, like: State) -> State:
        """The newest state, on the host. `like` gives its shapes."""
        rest = like._replace(params=None)
        rest = self._arrays("training", rest) if jax.tree.leaves(rest) else rest
        return rest._replace(params=self._arrays("params", like.params))

    def best(self) -> Any:
        """The best parameters. Those of a finished run are the ones that its result describes."""
        progress = self.progress() if self._step is not None else Progress()
        name = "best" if _best_is_earlier(progress) else "params"
        if self._read_only:
            self._check_wanted(progress.best_step if name == "best" else progress.step)
        return jax.device_put(self._restore(name, ocp.args.StandardRestore()))

    def _can_load(self, step: int) -> bool:
        if not (sound := is_sound(path := self._folder / str(step), skip=("training",))):
            log.warning("Warning: %s is damaged, and is passed over", path)
        return sound

    def _check_wanted(self, held_step: int) -> None:
        run = RunFolder(self._folder.parent)
        result = run.result() or {}
        if result.get("status") == "finished" and result["train/best_step"] != held_step:
            raise InputError(
                f"{run.path} has lost the parameters of step {result['train/best_step']:,}, which "
                "its result describes; remove its result.json, and launch it again"
            )
        if self._step is None:
            raise InputError(f"{run.path} has no sound checkpoint; launch it again")

    def _arrays(self, name: str, like: Any) -> Any:
        # Going through the host frees a checkpoint from the devices that wrote it.
        empty = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), like)
        return self._restore(name, ocp.args.StandardRestore(empty))

    def _restore(self, name: str, args: Any) -> Any:
        step = self.latest_step
        try:
            return self._manager.restore(step, args=ocp.args.Composite(**{name: args}))[name]
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise InputError(
                f"cannot read {self._folder / str(step)} ({str(error)[:100]}); "
                "if it is damaged, move it away to use the checkpoint before it"
            ) from error


def _best_is_earlier(progress: Progress) -> bool:
    return progress.best_loss is not None and progress.best_step < progress.step


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hides the tracebacks with which Orbax's threads repeat an error that it also raises.

    Those threads outlive a failed save, so this is undone only after one that succeeds.
    """
    orbax_log, hook = logging.getLogger("absl"), sys.unraisablehook

    def is_new(record: logging.LogRecord) -> bool:
        return "raised an exception" not in record.getMessage()

    def unraisable(event: "sys.UnraisableHookArgs") -> None:
        if str(event.exc_value) != "Event loop is closed":
            hook(event)

    orbax_log.addFilter(is_new)
    sys.unraisablehook = unraisable
    yield
    orbax_log.removeFilter(is_new)
    sys.unraisablehook = hook


def _cause(error: Exception) -> str:
    """TensorStore gives the system's error code deep in a long message."""
    if code := re.search(r"os_error_code='(\d+)'|OS error (\d+)", str(error)):
        return os.strerror(int(code[1] or code[2]))
    return getattr(error, "strerror", None) or str(error)[:100]
