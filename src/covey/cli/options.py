"""Flags that several commands share, and flags made from declared settings."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeVar

import click

from covey.utils.settings import declared, parse_value
from covey.utils.terminal import printable

Command = TypeVar("Command", bound=Callable[..., Any])


def flags_for(group: type, *names: str) -> Callable[[Command], Command]:
    """A flag for each named setting. Values arrive as text, for the setting itself to check."""
    settings = {setting.name: setting for setting in declared(group)}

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


def echo(text: str = "", err: bool = False) -> None:
    """What every command prints with, since a name may hold a terminal's control codes."""
    click.echo(printable(text), err=err)


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value not in (None, {})}


def pairs_option(
    flag: str, name: str, help: str, parse: Callable[[str], Any] = parse_value
) -> Callable[[Command], Command]:
    """A flag that may repeat, as KEY=VALUE, gathered in a dictionary."""

    def gather(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
        pairs = {}
        for item in items:
            key, equals, value = item.partition("=")
            if not (key.strip() and equals):
                raise click.BadParameter(f"{item!r} is not KEY=VALUE.")
            pairs[key.strip()] = parse(value.strip())
        return pairs

    return click.option(flag, name, multiple=True, metavar="KEY=VALUE", help=help, callback=gather)


env_args_option = pairs_option(
    "--env-arg",
    "env_args",
    "An argument for the environment, as TOML, Python or else text. May repeat.",
)


eval_env_args_option = pairs_option(
    "--eval-env-arg",
    "eval_env_args",
    "An argument that the environment gets in evaluations alone, which it turns on. May repeat.",
)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, outer: outer(inner), decorators[::-1], command)


agent_options = together(
    click.argument("path", metavar="RUN_OR_MODEL"),
    click.option("--best", is_flag=True, help="Use the run's best agent, not its latest."),
    click.option("--env", metavar="ENV", help="This environment, not the one trained on."),
    env_args_option,
    click.option("--encoder", metavar="FILE.py:NAME", help="The encoder that it was trained with."),
    click.option("--method", metavar="FILE.py:NAME", help="Its method, if that has its own head."),
)
"""The arguments of `covey.load`."""

opponent_option = click.option(
    "--opponent",
    metavar="random|RUN_OR_MODEL",
    help="In a game of two, play this one from both seats. Unset: random, after self-play.",
)

sampling_option = click.option(
    "--deterministic/--sample",
    default=None,
    help="Take the likeliest action, or draw one. Unset: draw on Atari, and against another agent.",
)
