"""Failures that the command line reports in a line, with no traceback."""

import importlib
from typing import Any


class SeqjaxError(Exception):
    """A failure whose message tells the user all that they need."""


class InputError(SeqjaxError, ValueError):
    """A config, file or folder cannot be used as given."""


class Diverged(SeqjaxError):
    """Training met a non-finite loss."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped training, after a checkpoint was written."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"stopped and saved at step {step:,}; the same command resumes")
        self.signal_number = signal_number


def require(module: str, extra: str) -> Any:
    """Imports a package that comes with one of seqjax's extras."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"this needs {module}: install seqjax with its {extra} extra") from None
