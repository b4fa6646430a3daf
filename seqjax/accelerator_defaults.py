"""An experiment's `accelerator_defaults`, and which of their keys were assigned after loading."""

import functools
from typing import Any

from ml_collections import ConfigDict, FieldReference

from seqjax import schema
from seqjax.config import DEFAULTS, Settings, check_keys, convert, flatten
from seqjax.errors import InputError

_LAUNCH_SECTIONS = ("launch.", "slurm.", "search.", "compare.regimes")
DECLARATION_KEY = "accelerator_defaults"
INHERITED_KEY = "inherited_accelerator_defaults"
"""The declaration as `seqjax.experiment` returned it, as (key, value) pairs."""


class _TrackedValue(FieldReference):
    """A config field that detects assignment. A comparison would miss that of an equal value."""

    def __init__(self, value: Any) -> None:
        super().__init__(value, field_type=object)
        self.is_assigned = False

    def set(self, value: Any, type_safe: bool = True) -> None:
        super().set(value, type_safe)
        self.is_assigned = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)  # The base class would drop `is_assigned` from a copy.


def read_accelerator_defaults(config: ConfigDict) -> Settings:
    """Returns the validated declaration by dotted key. A budget has all three budget keys.

    Raises:
      InputError: if a key is unknown or belongs to the launch, or a value is invalid.
    """
    declaration = config.get(DECLARATION_KEY) or {}
    if not hasattr(declaration, "items"):
        raise InputError(f"{DECLARATION_KEY} must be a dict by dotted key, not {declaration!r}")
    declared = flatten(declaration)
    try:
        if launch_keys := [key for key in declared if key.startswith(_LAUNCH_SECTIONS)]:
            raise InputError(f"{launch_keys[0]} belongs to the launch, and not to a run")
        check_keys(declared, [*DEFAULTS, *schema.HEAD_RATE_KEYS])
        run_settings, options = split_run_settings(declared)
        typed = flatten(convert(schema.Config, run_settings))
        typed |= flatten(convert(schema.Options, options))
    except InputError as error:
        raise InputError(f"in {DECLARATION_KEY}: {error}") from None
    has_budget = any(declared.get(key) for key in schema.BUDGET_KEYS)
    return {key: typed[key] for key in (*declared, *(schema.BUDGET_KEYS if has_budget else ()))}


def split_run_settings(settings: Settings) -> tuple[Settings, Settings]:
    """Returns the settings that belong to `schema.Config`, and the others."""
    run_settings = {key: value for key, value in settings.items() if key in DEFAULTS}
    return run_settings, {key: value for key, value in settings.items() if key not in DEFAULTS}


def track_assignments(config: ConfigDict) -> None:
    """Prepares an experiment's unlocked config for `find_assigned_keys`."""
    if not (declared := read_accelerator_defaults(config)):
        return
    for key in declared.keys() - find_assigned_keys(config):
        section, name = _get_section(config, key)
        if name in section:
            value = section[name]
            del section[name]
            section[name] = _TrackedValue(value)
    config[INHERITED_KEY] = tuple(declared.items())


def find_assigned_keys(config: ConfigDict) -> set[str]:
    """Returns the declared keys that were assigned after `seqjax.experiment` returned.

    A key that was also given a new accelerator default is excluded: that default applies.
    """
    declared, inherited = read_accelerator_defaults(config), config.get(INHERITED_KEY, ())
    redeclared = {key for key, value in declared.items() if (key, value) not in inherited}
    if redeclared.intersection(schema.BUDGET_KEYS):
        redeclared.update(schema.BUDGET_KEYS)
    return {key for key in declared.keys() - redeclared if _is_assigned(config, key)}


def _is_assigned(config: ConfigDict, key: str) -> bool:
    section, name = _get_section(config, key)
    if name not in section:
        return False
    field = dict(section.items(preserve_field_references=True))[name]
    return not isinstance(field, _TrackedValue) or field.is_assigned


def _get_section(config: ConfigDict, key: str) -> tuple[ConfigDict, str]:
    """Returns the section of a dotted key, empty if it is missing, and the key's last part."""

    def get_child(parent: ConfigDict, name: str) -> ConfigDict:
        child = parent.get(name)
        if isinstance(child, dict):  # Only a `ConfigDict` resolves a `FieldReference`.
            parent[name] = child = ConfigDict(child, type_safe=False)
        return child if isinstance(child, ConfigDict) else ConfigDict()

    *path, name = key.split(".")
    return functools.reduce(get_child, path, config), name
