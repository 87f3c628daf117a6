"""`covey list`"""

import sys
import textwrap
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from covey.cli.options import echo, given
from covey.cli.train import training_options
from covey.config import presets
from covey.utils.settings import Setting, as_typed

if TYPE_CHECKING:
    from covey.config.resolved import Config


@click.group("list")
def list_command() -> None:
    """Show the methods, the presets or the settings."""


@list_command.command("methods")
def _list_methods() -> None:
    """Show what --method takes."""
    from covey.methods.registry import built_in_methods

    for method in built_in_methods():
        echo(f"{method.name:13} {method.summary}")


@list_command.command("presets")
def _list_presets() -> None:
    """Show what each --preset changes."""
    for preset in map(presets.read, presets.names()):
        echo(f"{preset.name}: {preset.description}")
        for method, traits, values in preset.tables:
            pairs = " ".join(f"{name}={as_typed(value)}" for name, value in values.items())
            echo(f"  {method}, {traits}:\n{_indented(pairs)}")
        echo()


@list_command.command("settings")
@training_options
def _list_settings(
    env: str | None,
    config: str | None,
    env_args: dict[str, Any],
    settings: dict[str, Any],
    **flags: str | None,
) -> None:
    """Show what `covey train` would use with the same arguments, and where each value comes from.

    With no ENV, show every setting and what it allows.
    """
    from covey.config.resolve import resolve_request

    if env is None and config is None:
        _describe_settings(flags["method"])
        return
    with redirect_stdout(sys.stderr):  # the environment may print
        resolved = resolve_request(env, env_args, settings | given(flags), config)
    _show_values(resolved)


def _describe_settings(method: str | None) -> None:
    from covey.config.catalogue import settings_by_group, usual_value
    from covey.methods.registry import built_in_methods, find_method

    echo("Give any as --set KEY=VALUE. For a run's own values: covey list settings ENV --method M")
    methods = [find_method(method)] if method else built_in_methods()
    for title, users, settings in settings_by_group(methods):
        echo(f"\n{title}{': ' * bool(users)}{', '.join(users)}")
        for setting in settings:
            usual = usual_value(setting)
            echo(f"  {setting.name}{'=' * bool(usual)}{usual}  ({setting.allowed})")
            echo(_indented(setting.help))


def _show_values(config: "Config") -> None:
    from covey.config.catalogue import settings_of

    known = settings_of(config.method, bool(config.task.atari))
    used = [setting for name, setting in known.items() if name not in config.unused]
    values, sources = config.values(), {"method": "chosen for this run"} | config.sources
    echo(f"{config.method.name} on {config.task.source.name}. Change any with --set KEY=VALUE.")
    for title, is_key in (("The settings that matter most", True), ("The rest", False)):
        echo(f"\n{title}")
        for setting in used:
            if setting.is_key == is_key:
                echo(_row(setting, values, sources))


def _row(setting: Setting, values: Mapping[str, Any], sources: Mapping[str, str]) -> str:
    value = values.get(setting.name, setting.default)
    pair = f"{setting.name} is unset" if value is None else f"{setting.name}={as_typed(value)}"
    return f"  {pair:34} {sources.get(setting.name, 'default')}\n{_indented(setting.help)}"


def _indented(text: str) -> str:
    return textwrap.fill(text, 88, initial_indent=" " * 6, subsequent_indent=" " * 6)
