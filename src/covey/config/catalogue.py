"""Which settings there are, and which of them a method would use."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from covey.config import presets
from covey.config.choices import CHOSEN
from covey.config.settings import RunSettings
from covey.envs.atari.settings import AtariSettings
from covey.errors import SettingError, about_setting, unknown
from covey.exploration.bonus import BonusSettings
from covey.methods.registry import MethodEntry, built_in_methods
from covey.nets import NetworkSettings
from covey.optim import OptimizerSettings
from covey.runtime.settings import (
    CentralSettings,
    ClusterSettings,
    RecoverySettings,
    ServerSettings,
)
from covey.utils.settings import Setting, as_typed, declared

COMMON_GROUPS = (
    *(RunSettings, RecoverySettings, NetworkSettings, OptimizerSettings, BonusSettings),
    *(CentralSettings, ServerSettings, ClusterSettings),
)
"""The settings that every run has, beside its method's and Atari's."""


def settings_of(method: MethodEntry, on_atari: bool) -> dict[str, Setting]:
    groups = (*COMMON_GROUPS, method.method_class.Settings, *[AtariSettings] * on_atari)
    return {setting.name: setting for setting in declared(*groups)}


def settings_by_group(
    methods: Iterable[MethodEntry],
) -> Iterator[tuple[str, list[str], list[Setting]]]:
    """Each group's title, the methods that have it unless all do, and the settings that it adds."""
    users: dict[type, list[str]] = {}
    for method in (methods := list(methods)):
        for group in (*COMMON_GROUPS, method.method_class.Settings, AtariSettings):
            for base in group.__mro__[-2::-1]:
                if base.__annotations__.keys() - set(method.method_class.ignored_settings):
                    users.setdefault(base, []).append(method.name)
    for group, names in users.items():
        settings = [setting for setting in declared(group) if setting.name in group.__annotations__]
        yield (group.__doc__ or "").partition("(")[0], names * (len(names) < len(methods)), settings


def usual_value(setting: Setting) -> str:
    """Its default, as it is typed. Nothing if it has none, or if that depends on the run."""
    is_tuned = setting.name in {*_tuned_settings(), *CHOSEN, "follow_budget"}
    return "" if is_tuned or setting.default is None else as_typed(setting.default)


@cache
def _tuned_settings() -> set[str]:
    return {name for table in presets.read(presets.DEFAULT).tables for name in table.values}


def require_known(given: Iterable[str], method: MethodEntry, on_atari: bool, env: str) -> None:
    known = settings_of(method, on_atari)
    for name in (name for name in given if name not in known):
        if name in settings_of(method, on_atari=True):
            raise SettingError(
                name,
                f"{name} applies only to an Atari id seen through its colour screen, which {env} "
                "is not.",
                "Leave it out, or preprocess with Gymnasium's wrappers.",
            )
        if owners := [m.name for m in built_in_methods() if name in settings_of(m, False)]:
            raise SettingError(
                name,
                f"{name} is a setting of {', '.join(owners)}, not of {method.name}.",
                f"Leave it out, or use --method {owners[0]}.",
            )
        with about_setting(name):
            cure = "`covey list settings` shows them all."
            raise unknown("setting", name, settings_of(method, on_atari=True), cure)


def ignored_settings(method: MethodEntry, values: Mapping[str, Any]) -> dict[str, SettingError]:
    """Those that would have no effect beside these values, each with the error for giving it."""
    settings, kind, ignored = settings_of(method, on_atari=True), method.method_class, {}

    def value_of(name: str) -> Any:
        return settings[name].check(values[name]) if name in values else settings[name].default

    for name in (*kind.ignored_settings, *["initial_std"] * (kind.action_kind == "discrete")):
        ignored[name] = SettingError(
            name, f"{method.name} makes no use of {name}.", "Leave it out."
        )
    for name in settings.keys() - ignored.keys() - set(kind.needed_settings):
        for need in settings[name].needs:
            if need.name in settings and not need.is_met(value_of(need.name)):
                cause = f"{name} has an effect only with {need.words}, which this run lacks."
                cure = "Leave it out" + ", or give that too" * (need.name not in method.fixed)
                ignored[name] = SettingError(name, cause, f"{cure}.")
    return ignored
