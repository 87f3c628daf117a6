"""Runs that differ only by seed, and the settings that tell such groups apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.tools.report.records import RunRecord
from covey.tools.report.style import Pen, pens_for
from covey.utils.settings import as_typed

_MOST_NAMED = 3


@dataclass(frozen=True)
class Group:
    env: str
    label: str
    runs: list[RunRecord]
    pen: Pen

    def values_of(self, setting: str) -> list[str]:
        return list(dict.fromkeys(as_text(run.settings.get(setting)) for run in self.runs))


def group_runs(runs: Sequence[RunRecord], names: Mapping[Path, str]) -> list[Group]:
    """`names` are the user's, by resolved folder. A name that covers unlike runs is added to."""
    alike: dict[tuple[str, str, str], list[RunRecord]] = {}
    for run in runs:
        alike.setdefault((run.env, names.get(run.path.resolve(), ""), run.recipe), []).append(run)
    lines = []
    for (env, name, _), members in alike.items():
        rivals = [others[0] for key, others in alike.items() if key[:2] == (env, name)]
        label = _label(members, rivals)
        label = f"{name}: {label}" if name and rivals[1:] else name or label
        lines.append((as_text(members[0].settings.get("method")).rpartition(":")[2], label))
    pens = pens_for(lines)
    return [
        Group(members[0].env, line[1], members, pens[line])
        for line, members in zip(lines, alike.values(), strict=True)
    ]


def differing(tables: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that are not the same in all."""
    names = dict.fromkeys(name for table in tables for name in table)
    return [name for name in names if len({as_text(table.get(name)) for table in tables}) > 1]


def as_text(value: Any) -> str:
    return "" if value is None else as_typed(value)


def _recipe(run: RunRecord) -> dict[str, Any]:
    return {name: value for name, value in run.settings.items() if name != "seed"}


def _label(members: list[RunRecord], firsts: list[RunRecord]) -> str:
    """The method, and what sets it apart from that method's other groups: settings, or folder."""
    run, method = members[0], members[0].settings.get("method")
    rivals = [r for r in firsts if r.env == run.env and r.settings.get("method") == method]
    names = differing([_recipe(rival) for rival in rivals])
    words = [f"{name}={as_text(run.settings.get(name)) or 'unset'}" for name in names]
    has_twin = any(
        rival is not run and not differing([_recipe(rival), _recipe(run)]) for rival in rivals
    )
    if len(names) > _MOST_NAMED or has_twin:
        share_a_folder = len(members) > 1 and len({member.path.parent for member in members}) == 1
        is_own = all(rival.path.parent != run.path.parent for rival in rivals if rival is not run)
        others = f" and {len(members) - 1} more" * (len(members) > 1)
        words = [f"({run.path.parent})" if share_a_folder and is_own else f"({run.path}{others})"]
    return " ".join([as_text(method).rpartition(":")[2], *words])
