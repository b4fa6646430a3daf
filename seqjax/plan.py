"""Experiment files, and what a user changed in them."""

import ast
import contextlib
import dataclasses
import functools
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from seqjax import schema
from seqjax.accelerator_defaults import (
    DECLARATION_KEY,
    INHERITED_KEY,
    find_assigned_keys,
    read_accelerator_defaults,
    split_run_settings,
    track_assignments,
)
from seqjax.config import (
    DEFAULTS,
    Settings,
    check_keys,
    convert,
    flatten,
    nest,
    show,
    suggestion,
    validate,
)
from seqjax.custom import run_file
from seqjax.errors import InputError
from seqjax.relevance import idle_keys
from seqjax.sweeps.axes import Axis, keys_of, parse_axis

_PACKAGE = Path(__file__).parent
# A wheel has the experiments inside the package, and a checkout beside it.
_FOLDER = next(p for p in (_PACKAGE / "experiments", _PACKAGE.parent / "experiments") if p.is_dir())
OPTIONS = flatten(schema.Options())
_OPTION_KEYS = (*OPTIONS, *schema.HEAD_RATE_KEYS)
TUPLE_KEYS = tuple(key for key, value in (DEFAULTS | OPTIONS).items() if value == ())


def shipped() -> dict[str, Path]:
    """The file of each experiment that comes with seqjax."""
    files = sorted(_FOLDER.rglob("*.py"))
    return {file.relative_to(_FOLDER).with_suffix("").as_posix(): file for file in files}


def summary(file: Path) -> str:
    """The first line of an experiment's docstring."""
    return (ast.get_docstring(ast.parse(file.read_bytes())) or "").partition("\n")[0]


def defaults() -> ConfigDict:
    """A config with every key at its default, and no budget."""
    tree: dict[str, Any] = nest(DEFAULTS | OPTIONS | {"compare.learning_rates": {}})
    # Types are checked with the rest, in `validate`: ml-collections would refuse 0.1 for a 0.
    # `sweep` and `accelerator_defaults` stay plain dicts, whose keys may contain dots.
    config = ConfigDict(type_safe=False, convert_dict=False)
    for key, value in tree.items():
        config[key] = ConfigDict(value, type_safe=False) if isinstance(value, dict) else value
    config.sweep = {}
    config.accelerator_defaults = {}
    return config


def experiment(name_or_path: str | os.PathLike[str]) -> ConfigDict:
    """The config of a shipped experiment, or of a Python file that defines `get_config()`."""
    name, known = os.fspath(name_or_path), shipped()
    file = Path(name).expanduser()
    if not file.is_file():
        short = name.removeprefix("experiments/").removesuffix(".py")
        if short not in known:
            hint = suggestion(short, known) or "; `seqjax list` shows the experiments"
            raise InputError(f"{name} is neither a file nor an experiment{hint}")
        file = known[short]
    config = run_file(file, "get_config")
    if not isinstance(config, ConfigDict):
        raise InputError(f"{file} must define get_config(), returning an ml_collections.ConfigDict")
    with config.unlocked():
        config.name = file.stem
        for section in (config.get(name, {}) for name in ("model", "head")):
            if isinstance(section.get("custom"), type):
                section["custom"] = f"{file}:{section['custom'].__name__}"
        if file.stem in known and file.read_bytes() == known[file.stem].read_bytes():
            config.based_on = file.stem
        track_assignments(config)
    return config


@dataclasses.dataclass(frozen=True)
class Plan:
    """An experiment after overrides: one run, or a sweep if it has axes or regimes.

    Attributes:
      name: the experiment's name.
      settings: the value of every key of a `Config`, not yet validated.
      axes: what is swept.
      options: the keys that belong to the launch.
      chosen: the keys that the user set, as opposed to a shipped experiment.
      accelerator_defaults: the experiment's values for a GPU or TPU. `settings` has none of them
        until `apply_accelerator_defaults` is called.
      device_dependent_keys: the keys of `accelerator_defaults` that the user did not set or sweep.
    """

    name: str
    settings: Settings
    axes: tuple[Axis, ...]
    options: schema.Options
    chosen: frozenset[str]
    accelerator_defaults: Settings
    device_dependent_keys: tuple[str, ...]

    @property
    def swept(self) -> set[str]:
        return {key for axis in self.axes for key in axis.keys}

    @property
    def is_sweep(self) -> bool:
        return bool(self.axes or self.options.compare.regimes)

    @property
    def is_drawn(self) -> bool:
        """Whether the points come in trials, and not from a fixed grid."""
        return self.options.search.method != "grid" or any(axis.range for axis in self.axes)


def make_plan(config: ConfigDict, overrides: Mapping[str, Any]) -> Plan:
    """Applies overrides, by dotted key, to a config. `sweep.a.b` gives the values of an axis."""
    flat = DEFAULTS | _flatten_settings(config)
    name, based_on = flat.pop("name", "run"), flat.pop("based_on", None)
    base = _shipped_settings(based_on) if based_on else DEFAULTS | OPTIONS
    edits = {key: value for key, value in flat.items() if (key, value) not in base.items()}
    for changes in (edits, flatten(overrides)):
        _apply(flat, changes)

    swept = [key for key in flat if key.startswith("sweep.")]
    axes = tuple(parse_axis(key.removeprefix("sweep."), flat.pop(key)) for key in swept)
    check_keys(flat, [*DEFAULTS, *_OPTION_KEYS])
    options = convert(schema.Options, {key: flat.pop(key) for key in _OPTION_KEYS if key in flat})
    chosen = frozenset(key for name in [*edits, *flatten(overrides)] for key in _keys(name))
    declared = read_accelerator_defaults(config)
    explicit_keys = find_assigned_keys(config) | flatten(overrides).keys()
    swept_keys = {key for axis in axes for key in axis.keys}
    if any(key in swept_keys or (key in explicit_keys and flat[key]) for key in schema.BUDGET_KEYS):
        explicit_keys.update(schema.BUDGET_KEYS)
    dependent_keys = tuple(key for key in declared if key not in explicit_keys | swept_keys)
    plan = Plan(name, flat, axes, options, chosen, declared, dependent_keys)
    _check(plan)
    return plan


def apply_accelerator_defaults(plan: Plan) -> Plan:
    """Returns the plan with its accelerator defaults, except for keys that the user set."""
    declared = plan.accelerator_defaults
    values = {key: declared[key] for key in plan.device_dependent_keys if key in declared}
    run_settings, head_rates = split_run_settings(values)
    options = convert(schema.Options, flatten(plan.options) | head_rates)
    return dataclasses.replace(plan, settings=plan.settings | run_settings, options=options)


def _flatten_settings(config: ConfigDict) -> Settings:
    """Returns the config by dotted key, without its accelerator defaults."""
    excluded = (DECLARATION_KEY, INHERITED_KEY)
    return flatten({key: value for key, value in config.items() if key not in excluded})


@functools.cache
def _load_shipped_experiment(name: str) -> ConfigDict:
    return experiment(shipped()[name])


@functools.cache
def _shipped_settings(name: str) -> Settings:
    return _flatten_settings(_load_shipped_experiment(name))


def _keys(name: str) -> tuple[str, ...]:
    """The config keys that a setting or an axis decides."""
    return keys_of(name.removeprefix("sweep."))


def _apply(flat: Settings, changes: Settings) -> None:
    """A budget replaces the earlier budget, and a fixed value the values of an axis."""
    if any(set(_keys(name)) & set(schema.BUDGET_KEYS) for name, value in changes.items() if value):
        for key in schema.BUDGET_KEYS:
            flat[key] = None
            flat.pop(f"sweep.{key}", None)
    for key, value in changes.items():
        for name in [name for name in flat if name.startswith("sweep.") and key in _keys(name)]:
            if len(_keys(name)) > 1 and name not in changes:
                raise InputError(f"{key} cannot be set alone: it is zipped in {name}")
            flat[name] = (value,)
    flat.update(changes)


def _check(plan: Plan) -> None:
    """Refuses axes and options that do not go together, or that would have no effect."""
    search, launch = plan.options.search, plan.options.launch
    plain = [(key, axis.condition) for axis in plan.axes for key in axis.keys]
    if twice := next((key for key, condition in plain if plain.count((key, condition)) > 1), None):
        raise InputError(f"{twice} is in two axes")
    optuna, addressed = search.method == "optuna", launch.coordinator not in (None, "auto")
    if optuna and (plan.options.compare.regimes or launch.on == "slurm"):
        raise InputError("search.method=optuna goes with neither compare.regimes nor Slurm arrays")
    if addressed and not (launch.hosts and launch.host in range(launch.hosts)):
        raise InputError("launch.coordinator needs launch.hosts, and launch.host from 0 up to it")
    idle: list[tuple[str | tuple[str, ...], object, str]] = [
        ("search.", not plan.swept - {"seed"}, "without an axis to search"),
        (("search.trials", "search.seed"), not plan.is_drawn, "on a grid without a range"),
        ("search.prune", not optuna, "without search.method=optuna"),
        ("slurm.", launch.on != "slurm", "without launch.on=slurm"),
        ("launch.coordinator", launch.on == "slurm", "with launch.on=slurm"),
        ("launch.host", not addressed, "without an address in launch.coordinator"),
        (("launch.devices", "launch.pack"), launch.coordinator, "on several hosts"),
        ("launch.pack", plan.options.compare.regimes or optuna, "in a comparison or with Optuna"),
    ]
    for key in sorted(plan.chosen):
        for start, applies, reason in idle:
            if applies and key.startswith(start):
                raise InputError(f"{key} has no effect {reason}")


def command_for(config: schema.Config) -> str:
    """A short command that makes this run on any device, from the experiment for its model."""
    name = f"lm_{model}" if (model := config.model.name) in schema.LANGUAGE_MODELS else model
    name = "lm_rnn" if model == "custom" else name
    wanted, idle = flatten(config), idle_keys(config)
    base = {key: _shipped_settings(name)[key] for key in DEFAULTS}
    budget = {key: wanted[key] for key in schema.BUDGET_KEYS}
    changes = {key: wanted[key] for key in wanted if key not in idle and wanted[key] != base[key]}
    for key in [key for key in changes if base[key] is None and key not in budget]:
        with contextlib.suppress(InputError):  # Drops a value that follows from the others.
            if flatten(validate(wanted | {key: None}))[key] == wanted[key]:
                del changes[key]
    for key in read_accelerator_defaults(_load_shipped_experiment(name)):
        run_key = "optim.learning_rate" if key in schema.HEAD_RATE_KEYS else key
        if run_key not in idle:
            changes[run_key] = wanted[run_key]
    if changes.keys() & budget.keys():
        changes = {k: v for k, v in (changes | budget).items() if v or k not in budget}
    flags = (f"--config.{key}={show(value)}" for key, value in changes.items())
    return shlex.join(["seqjax", f"--config={name}", *flags])
