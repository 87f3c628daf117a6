"""Presets: settings by method and kind of environment, in the TOML files beside this one.

A table is named `[method.trait]`, and applies to every run with that trait: `any`, `images` or
`vectors`, `discrete` or `continuous`, `joints` (three or more continuous actions), `atari`,
`recurrent`, `pseudo-counts`, `warm-start`, or its environment's id. Join traits with `+` to need
them all. Later tables win. The tables of `all` lie beneath every method's, and a3c's beneath those
of its variants and a2c. A preset with a `method` is for that method.
"""

import tomllib
from collections.abc import Collection, Sequence
from importlib import resources
from typing import Any

from covey.errors import SettingError, unknown

DEFAULT = "tuned"
"""This one lies beneath whichever other is chosen."""


def read_all() -> dict[str, dict[str, Any]]:
    return {name: _read(name) for name in _names()}


def method_of(preset: str) -> str | None:
    return _read(preset).get("method")


def settings_for(preset: str, family: Sequence[str], traits: Collection[str]) -> dict[str, Any]:
    """`family` names the methods whose tables apply, the most particular last."""
    chosen = _read(preset)
    if preset != DEFAULT and not any(method in chosen for method in family):
        methods = [name for name, tables in chosen.items() if isinstance(tables, dict)]
        raise SettingError(
            "preset",
            f"The preset {preset} has nothing for this method. Leave it out, or use one of: "
            f"{', '.join(name for name in methods if name != 'all')}.",
        )
    values: dict[str, Any] = {}
    for tables in (_read(DEFAULT), chosen):
        for method in ("all", *family):
            for needed, table in tables.get(method, {}).items():
                if all(trait in traits for trait in needed.split("+")):
                    values |= table
    return values


def _names() -> list[str]:
    files = sorted(file.name for file in resources.files(__package__).iterdir())
    return [file.removesuffix(".toml") for file in files if file.endswith(".toml")]


def _read(preset: str) -> dict[str, Any]:
    if preset not in _names():
        raise SettingError("preset", str(unknown("preset", preset, _names())))
    return tomllib.loads(resources.files(__package__).joinpath(f"{preset}.toml").read_text("utf-8"))
