"""Flags that several commands share, and flags made from declared settings."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from covey.settings import declared, parse_value

Command = TypeVar("Command", bound=Callable[..., Any])


def flags_for(group: type, *names: str) -> Callable[[Command], Command]:
    """A flag for each named setting. Values arrive as text, for the setting itself to check."""
    settings = {each.name: each for each in declared(group)}

    def decorate(command: Command) -> Command:
        for name in reversed(names):
            setting = settings[name]
            metavar = "|".join(setting.choices) or (
                "NAME" if setting.kind in (str, str | None) else "N"
            )
            flag = f"--{name.replace('_', '-')}"
            command = click.option(flag, metavar=metavar, help=setting.help)(command)
        return command

    return decorate


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def pairs_option(flag: str, name: str, help: str) -> Callable[[Command], Command]:
    """A flag that may repeat, as KEY=VALUE, gathered in a dictionary."""
    return click.option(flag, name, multiple=True, metavar="KEY=VALUE", help=help, callback=_pairs)


def _pairs(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    pairs = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not (key.strip() and equals):
            raise click.BadParameter(f"{item!r} is not KEY=VALUE.")
        pairs[key.strip()] = parse_value(value.strip())
    return pairs


env_args_option = pairs_option(
    "--env-arg", "env_args", "An argument for the environment, as TOML or else text. May repeat."
)
