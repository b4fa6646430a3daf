"""A user's own model or head, named as `FILE.py:CLASS`."""

import ast
import dataclasses
import functools
import hashlib
import runpy
import shutil
import traceback
from pathlib import Path
from typing import Any

from seqjax.errors import InputError
from seqjax.schema import Config

_SECTIONS = ("model", "head")


def run_file(file: Path, call: str | None = None) -> Any:
    """The names that a Python file defines, or the result of calling one. Errors name its line."""
    try:
        names = runpy.run_path(str(file), run_name=f"seqjax_{file.stem}")
        return names.get(call, lambda: None)() if call else names
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
        ]
        where = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error


def load(name: str, base: type) -> Any:
    """The class of this name."""
    file, _, short = name.rpartition(":")
    found = run_file(Path(file).expanduser()).get(short)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(
            f"{file} must define {short}, a subclass of {base.__module__}.{base.__name__}"
        )
    return found


def with_fields(module: Any, settings: dict[str, Any], *first: Any) -> Any:
    """A module's class, bound to those of the settings that it has fields for."""
    fields = {field.name for field in dataclasses.fields(module)} - {"name"}
    return functools.partial(module, *first, **{k: v for k, v in settings.items() if k in fields})


def files_of(config: Config) -> dict[str, Path]:
    """The file of each section whose code is the user's."""
    named = {section: getattr(config, section).custom for section in _SECTIONS}
    return {key: Path(name.rpartition(":")[0]).expanduser() for key, name in named.items() if name}


def digest(config: Config) -> str:
    """Changes with that code, but not with its comments or its `get_config`."""
    trees = [ast.parse(file.read_bytes()).body for file in files_of(config).values()]
    code = [
        ast.unparse(node)
        for tree in trees
        for node in tree
        if getattr(node, "name", "") != "get_config"
    ]
    return "+" + hashlib.sha256(repr(code).encode()).hexdigest()[:16] if trees else ""


def store(config: Config, folder: Path) -> None:
    for section, file in files_of(config).items():
        shutil.copyfile(file, folder / f"custom_{section}.py")


def stored(config: Config, folder: Path) -> Config:
    """The config, pointing at a run folder's copies."""
    for section in files_of(config):
        own = getattr(config, section)
        name = f"{folder / f'custom_{section}.py'}:{own.custom.rpartition(':')[2]}"
        config = dataclasses.replace(config, **{section: dataclasses.replace(own, custom=name)})
    return config
