"""`covey list`"""

import textwrap

import click

from covey import presets
from covey.settings import as_typed, declared


@click.command("list")
@click.argument("what", type=click.Choice(["methods", "presets", "settings"]))
def list_command(what: str) -> None:
    """Show the methods, the presets or the settings."""
    {"methods": _list_methods, "presets": _list_presets, "settings": _list_settings}[what]()


def _list_methods() -> None:
    from covey.methods.registry import METHODS

    for name, entry in METHODS.items():
        click.echo(f"{name:14}{entry.summary}")


def _list_presets() -> None:
    for name, preset in presets.read_all().items():
        click.echo(f"{name}: {preset.pop('description')}")
        preset.pop("method", None)
        for method, tables in preset.items():
            for trait, table in tables.items():
                values = " ".join(f"{key}={as_typed(value)}" for key, value in table.items())
                click.echo(f"  {method}, {trait}:\n{_indented(values)}")
        click.echo()


def _list_settings() -> None:
    from covey.envs.atari.settings import AtariSettings
    from covey.methods.pseudo_counts import DensitySettings
    from covey.methods.registry import METHODS
    from covey.runs.resolve import COMMON_GROUPS

    click.echo("Give any of these as --set KEY=VALUE. Presets change some of the defaults.")
    # A method's settings build on broader groups, and each is shown under the broadest.
    lineages = (entry.method_class.Settings.__mro__[-2::-1] for entry in METHODS.values())
    groups = dict.fromkeys(group for lineage in lineages for group in lineage)
    for group in (*COMMON_GROUPS, DensitySettings, *groups, AtariSettings):
        click.echo(f"\n{group.__doc__}")
        for setting in (each for each in declared(group) if each.name in group.__annotations__):
            default = "" if setting.default is None else f"={as_typed(setting.default)}"
            click.echo(f"  {setting.name}{default}  ({setting.allowed})\n{_indented(setting.help)}")


def _indented(text: str) -> str:
    return textwrap.fill(text, 88, initial_indent=" " * 6, subsequent_indent=" " * 6)
