"""Presets: settings by method and kind of environment, in the TOML files beside this one.

A table is named `[method.trait]`, and applies to every run with that trait. Join traits with `+` to
need them all, and methods with `,` to serve each. Later tables win. The tables of `all` lie beneath
every method's, and then come those of the methods in its `defaults_from`. A table's `steps` are
also its `schedule_steps`, unless it names others. A preset with a `method` is for that method.
"""

import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from covey.errors import InputError, about_setting, unknown

DEFAULT = "tuned"
"""This one lies beneath whichever other is chosen."""
TRAITS = (
    *("any", "images", "vectors", "discrete", "continuous", "atari"),
    "joints",  # three or more continuous actions
    "grids",  # small planes of cells, which have the trait of images too
    *("recurrent", "pseudo-counts", "warm-start"),
    "game",  # of several agents
    "long",  # a run on the default preset that should last a million steps or more
)


_parsed = cache(tomllib.loads)


class Table(NamedTuple):
    method: str
    traits: str
    values: dict[str, Any]


class Preset(NamedTuple):
    name: str
    description: str
    method: str | None
    tables: list[Table]

    def tables_for(self, family: Sequence[str], traits: Collection[str]) -> Iterator[Table]:
        """`family` names the methods whose tables apply, the most particular last."""
        for method in ("all", *family):
            for table in self.tables:
                if table.method == method and set(table.traits.split("+")) <= set(traits):
                    yield table


def names() -> list[str]:
    files = sorted(file.name for file in resources.files(__package__).iterdir())
    return [file.removesuffix(".toml") for file in files if file.endswith(".toml")]


def read(name: str) -> Preset:
    with about_setting("preset"):
        if name not in names():
            raise unknown("preset", name, names())
        text = resources.files(__package__).joinpath(f"{name}.toml").read_text("utf-8")
        return parse(name, _parsed(text))


def parse(name: str, content: Mapping[str, Any]) -> Preset:
    tables = [
        Table(method, traits, values)
        for methods, by_traits in content.items()
        if isinstance(by_traits, dict)
        for method in methods.split(",")
        for traits, values in by_traits.items()
    ]
    for table in tables:
        for trait in set(table.traits.split("+")) - set(TRAITS):
            raise in_table(name, table, unknown("trait", trait, TRAITS))
    return Preset(name, content["description"], content.get("method"), tables)


def in_table(preset: str, table: Table, error: InputError) -> InputError:
    return InputError(f"{preset}.toml, [{table.method}.{table.traits}]: {error.cause}", error.cure)
