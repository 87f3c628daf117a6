"""The methods side by side. One that has not been measured has no row."""

import math
import statistics
from typing import Any, NamedTuple

from harness.results import load

from covey.methods.registry import built_in_methods
from manual.markdown import measured_with, table

_ACTIONS = {"any": "Either", "discrete": "Discrete", "continuous": "Continuous"}
_STUDENT = {5: 2.776, 10: 2.262}  # by the number of seeds
_MEASURES = {
    "eval": ("Evaluation", max),
    "last_score": ("Last training score", max),
    "value_loss": ("Error in the values", min),
    "start_error": ("Error in the start's value", min),
    "log_error": ("log₁₀ of the error in the values", min),
    "info/fell": ("Share of episodes that fall", min),
    "info/gambled": ("Share of episodes that gamble", min),
}
"""The name of each, and which end is the better."""


class Interval(NamedTuple):
    """Student's 95% interval for a mean."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: list[float]) -> "Interval":
        error = statistics.stdev(values) / math.sqrt(len(values))
        return cls(statistics.fmean(values), _STUDENT[len(values)] * error)

    def overlaps(self, other: "Interval") -> bool:
        return abs(self.mean - other.mean) <= self.margin + other.margin

    def __str__(self) -> str:
        return f"{_figure(self.mean)} ± {_figure(self.margin)}"


def mechanisms() -> str:
    rows = (results := load("ablations/mechanisms"))["rows"]
    lines = map(_ablation, rows[::2], rows[1::2])
    headings = "`--method` | Mechanism | Task | Measure | With | Without | Gain"
    return table(headings, lines) + measured_with(results)


def _ablation(whole: dict[str, Any], stripped: dict[str, Any]) -> list[str]:
    measure = whole["measure"]
    name, better = _MEASURES[measure]
    ours, theirs = Interval.of(whole[measure]), Interval.of(stripped[measure])
    verdict = "Yes" if better(ours.mean, theirs.mean) == ours.mean else "**A loss**"
    label = f"`{whole['method']}`", whole["mechanism"], whole["task"], name
    return [*label, str(ours), str(theirs), "**Not shown**" if ours.overlaps(theirs) else verdict]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def pong_additions() -> str:
    rows = (results := load("ablations/pong_additions"))["rows"]
    lines = [[row["variant"], row["eval"], str(Interval.of(row["eval"]))] for row in rows]
    headings = "Settings | Evaluation, each seed | Mean, with its 95% interval"
    return table(headings, lines) + measured_with(results)


def mutations() -> str:
    rows = (results := load("ablations/mutations"))["rows"]
    missed = [f"{row['broken']} in `{row['file']}`" for row in rows if not row["fails"]]
    line = [len(rows), len(rows) - len(missed), missed or "None"]
    return table("Breaks | That fail a test | Unnoticed", [line]) + measured_with(results)


def abilities() -> str:
    alike: dict[tuple[str, str], list[str]] = {}
    for method in built_in_methods():
        modes = [
            mode for mode in method.sync_modes if mode != "server" or "bonus" not in method.fixed
        ]
        key = _ACTIONS[method.method_class.action_kind], ", ".join(modes)
        alike.setdefault(key, []).append(f"`{method.name}`")
    return table("`--method` | Actions | `--sync`", [[names, *key] for key, names in alike.items()])


TABLES = {make.__name__: make for make in (mechanisms, pong_additions, mutations, abilities)}
