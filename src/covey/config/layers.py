"""Settings laid over one another, each with a note of where it came from."""

from collections.abc import Collection, Mapping
from typing import Any

from covey.config import presets
from covey.config.catalogue import settings_of
from covey.config.choices import Choice
from covey.errors import SettingError, about_setting, unknown
from covey.methods.registry import METHODS, MethodEntry
from covey.utils.settings import as_typed

GIVEN = "given"


class Layers:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.sources: dict[str, str] = {}
        self._choices: list[Choice] = []

    def add(self, source: str, values: Mapping[str, Any]) -> None:
        self.values |= values
        self.sources |= dict.fromkeys(values, source)

    def choose(self, choice: Choice, known: Collection[str] = ("method",)) -> None:
        """Those of its values that the method has."""
        self.add(choice.reason, {n: value for n, value in choice.values.items() if n in known})
        self._choices.insert(0 if "method" in choice.values else len(self._choices), choice)

    def reasons(self) -> list[str]:
        """A line for each choice that still holds."""
        lines = []
        for values, reason in self._choices:
            held = [name for name in values if self.sources.get(name) == reason]
            pairs = ", ".join(f"{name}={as_typed(self.values[name])}" for name in held)
            lines += [f"  {pairs}: {reason}."] * bool(held)
        return lines

    def remove(self, name: str) -> None:
        self.values.pop(name, None)
        self.sources.pop(name, None)

    def add_preset(self, name: str, method: MethodEntry, traits: Collection[str]) -> None:
        """The default preset's tables, and then any other's."""
        for preset in map(presets.read, dict.fromkeys([presets.DEFAULT, name])):
            methods = dict.fromkeys(
                table.method for table in preset.tables if table.method != "all"
            )
            if preset.name != presets.DEFAULT and not methods.keys() & method.family:
                raise SettingError(
                    "preset",
                    f"The preset {name} has nothing for this method.",
                    f"Leave it out, or use one of: {', '.join(methods)}.",
                )
            with about_setting("preset"):
                require_sound(preset, method)
            for table in preset.tables_for(method.family, traits):
                steps = table.values.get("steps")
                values = ({"schedule_steps": steps} if steps else {}) | table.values
                self.add(f"preset {preset.name} [{table.method}.{table.traits}]", values)


def require_sound(preset: presets.Preset, method: MethodEntry) -> None:
    """Every table must name a method, and that method's own may hold only its settings."""
    known = settings_of(method, on_atari=True)
    for table in preset.tables:
        if table.method not in ("all", *METHODS):
            raise presets.in_table(preset.name, table, unknown("method", table.method, METHODS))
        for name in table.values.keys() - known if table.method == method.name else ():
            raise presets.in_table(
                preset.name, table, unknown("setting", name, known, "Remove it.")
            )


def overlay(from_file: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """New workers, or a device, cluster or sync mode, free what cannot go with them."""
    freed = set()
    if "workers" in given and from_file.get("sync") == "local":
        freed = {"sync"}
    elif given.get("sync") == "local":
        freed = {"workers"}
    on_cluster = given.get("cluster", "none") != "none"
    needs_one_machine = from_file.get("sync") in ("local", "hogwild")
    if given.get("device", "cpu") != "cpu" or (on_cluster and needs_one_machine):
        freed.add("sync")
    if from_file.get("patience") and given.keys() & {"steps", "time"}:  # a budget replaces that one
        freed |= {"patience", "time"}
    kept = {name: value for name, value in from_file.items() if name not in freed}
    if isinstance(followers := kept.get("follow_budget"), list):  # a count that is given holds
        kept["follow_budget"] = [name for name in followers if name not in given]
    return kept | dict(given)
