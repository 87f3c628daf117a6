"""Presets: settings by method and kind of environment, in the TOML files beside this one.

A table is named `[method.trait]`, and applies to every environment with that trait: `any`,
`images` or `vectors`, `discrete` or `continuous`, `atari`, or its id. Later tables win.
"""

import tomllib
from collections.abc import Collection
from importlib import resources
from typing import Any

from covey.errors import unknown

DEFAULT = "tuned"
"""This one lies beneath whichever other is chosen."""


def read_all() -> dict[str, dict[str, Any]]:
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in files
        if file.name.endswith(".toml")
    }


def settings_for(preset: str, method: str, traits: Collection[str]) -> dict[str, Any]:
    presets = read_all()
    if preset not in presets:
        raise unknown("preset", preset, presets)
    values: dict[str, Any] = {}
    for name in (DEFAULT, preset):
        for trait, table in presets[name].get(method, {}).items():
            if trait in traits:
                values |= table
    return values
