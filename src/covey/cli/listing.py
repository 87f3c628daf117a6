"""`covey list`"""

import textwrap

import click

from covey import presets
from covey.cli.options import echo
from covey.settings import as_typed


@click.command("list")
@click.argument("what", type=click.Choice(["methods", "presets", "settings"]))
def list_command(what: str) -> None:
    """Show the methods, the presets or the settings."""
    {"methods": _list_methods, "presets": _list_presets, "settings": _list_settings}[what]()


def _list_methods() -> None:
    from covey.methods.registry import METHODS

    for name, entry in METHODS.items():
        echo(f"{name:14}{entry.summary}")


def _list_presets() -> None:
    for name, preset in presets.read_all().items():
        echo(f"{name}: {preset.pop('description')}")
        preset.pop("method", None)
        for method, tables in preset.items():
            for trait, table in tables.items():
                values = " ".join(f"{key}={as_typed(value)}" for key, value in table.items())
                echo(f"  {method}, {trait}:\n{_indented(values)}")
        echo()


def _list_settings() -> None:
    from covey.runs.catalogue import settings_by_group

    echo("Give any of these as --set KEY=VALUE. Presets change some of the defaults.")
    for title, settings in settings_by_group():
        echo(f"\n{title}")
        for setting in settings:
            default = "" if setting.default is None else f"={as_typed(setting.default)}"
            echo(f"  {setting.name}{default}  ({setting.allowed})\n{_indented(setting.help)}")


def _indented(text: str) -> str:
    return textwrap.fill(text, 88, initial_indent=" " * 6, subsequent_indent=" " * 6)
