"""The flags `--config.a.b=value` and `--sweep.a.b=x,y`."""

from typing import Any

import regex

from seqjax.errors import InputError
from seqjax.plan import TUPLE_KEYS
from seqjax.sweeps.axes import keys_of

_ITEM = regex.compile(r"(?:([(\[](?:[^()\[\]]|(?1))*[)\]])|[^,])+")
_TAKE_A_VALUE = (["--config"], ["--workdir"], ["--compile-for"])


def split_overrides(arguments: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The overrides by dotted key, and the other arguments. Values stay text until validated."""
    overrides: dict[str, Any] = {}
    others: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith(("--config.", "--sweep.")):
            if overrides and not argument.startswith("-") and others[-1:] not in _TAKE_A_VALUE:
                raise InputError(f"{argument} is left over; name several files by a quoted glob")
            others.append(argument)
            continue
        flag, equals, text = argument.partition("=")
        if not equals and (text := next(remaining, "--")).startswith("--"):
            raise InputError(f"{flag} needs a value, as in {flag}=VALUE")
        name = flag.removeprefix("--").removeprefix("config.")
        key = name.removeprefix("sweep.")
        if (key if name != key else f"sweep.{key}") in overrides:
            raise InputError(f"{key} is both set and swept")
        if name != key and name in overrides:
            raise InputError(f"{flag} is given twice; list all its values in one")
        if name != key and regex.search(r"^,|,,", text):
            raise InputError(f"{flag} has an empty value; write none for no value")
        if name == key:
            overrides[name] = _value(key, text)
        else:
            overrides[name] = tuple(_row(keys_of(key), item) for item in _items(text))
    return overrides, others


def _items(text: str) -> list[str]:
    """Splits at the commas outside brackets."""
    return [item[0].strip() for item in _ITEM.finditer(text)]


def _unwrapped(text: str) -> list[str]:
    return _items(text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text)


def _row(keys: tuple[str, ...], text: str) -> Any:
    if len(keys) == 1:
        return _value(keys[0], text)
    items = _unwrapped(text)
    return tuple(map(_value, keys, items)) if len(items) == len(keys) else text


def _value(key: str, text: str) -> Any:
    if key in TUPLE_KEYS:
        return tuple(item.strip("'\"") for item in _unwrapped(text) if item)
    return None if text in ("none", "None") else text
