"""A search space: for each setting, `LOW..HIGH` or `A,B,C`."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from covey.config.catalogue import settings_of
from covey.errors import InputError, unknown
from covey.methods.registry import MethodEntry
from covey.utils.settings import Setting, parse_value

_LOG_RATIO = 10  # a range this wide is searched by its logarithm
_NOT_SEARCHED = ("seed", "steps", "time", "target_score", "cluster")


@dataclass(frozen=True)
class Dimension:
    distribution: BaseDistribution
    """Optuna takes only plain choices, so each is kept as JSON."""
    corners: list[Any]
    """The ends of a range, or every choice."""

    def value_of(self, parameter: Any) -> Any:
        if isinstance(self.distribution, CategoricalDistribution):
            return json.loads(parameter)
        if isinstance(parameter, int):
            return parameter
        return min(max(float(f"{parameter:.3g}"), self.corners[0]), self.corners[1])

    def parameter_for(self, value: Any) -> Any:
        """None if the value lies outside."""
        if isinstance(self.distribution, CategoricalDistribution):
            return json.dumps(value) if value in self.corners else None
        return value if value is not None and self.corners[0] <= value <= self.corners[1] else None


def default_search(method: MethodEntry) -> dict[str, str]:
    tables = tomllib.loads(resources.files(__package__).joinpath("spaces.toml").read_text("utf-8"))
    own = {k: v for name in method.family for k, v in tables.get(name, {}).items()}
    return own or dict(tables["any"])


def read_space(search: Mapping[str, str], method: MethodEntry) -> dict[str, Dimension]:
    settings = settings_of(method, on_atari=True)
    for name in search:
        if name in _NOT_SEARCHED:
            raise InputError(f"{name} cannot be searched, since all trials must share it.")
        if name not in settings:
            raise unknown(f"setting of {method.name}", name, settings, "See `covey list settings`.")
    return {name: _read(settings[name], text) for name, text in search.items()}


def _read(setting: Setting, text: str) -> Dimension:
    low, dots, high = text.partition("..")
    if dots and "," not in text:
        if high.startswith(".") or ".." in high:  # 0...5 may end at 5 or at .5
            raise InputError(
                f"--search {setting.name}={text} can be read in two ways.",
                "Put two dots between the ends, and a digit before any point, as in "
                f"{setting.name}=0.1..0.5.",
            )
        ends = [setting.check(parse_value(end.strip())) for end in (low, high)]
        if type(ends[0]) not in (int, float) or ends[0] >= ends[1]:
            raise InputError(
                f"--search {setting.name}={text} must rise from one number to another, as in 1..8.",
                f"For other values, list them: {setting.name}=A,B,C.",
            )
        kind = IntDistribution if isinstance(ends[0], int) else FloatDistribution
        return Dimension(kind(ends[0], ends[1], log=0 < _LOG_RATIO * ends[0] <= ends[1]), ends)
    listed = parse_value(f"[{text}]")
    if not isinstance(listed, list):  # bare words, or numbers such as 5k
        listed = [parse_value(word.strip()) for word in text.split(",")]
    choices = [setting.check(value) for value in listed]
    if len(texts := list(dict.fromkeys(map(json.dumps, choices)))) < 2:
        raise InputError(
            f"--search {setting.name}={text} leaves nothing to choose.",
            "Give LOW..HIGH or A,B,C, or fix it with --set.",
        )
    return Dimension(CategoricalDistribution(texts), choices)
