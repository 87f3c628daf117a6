"""What a report plots. The page, the figure and the CSV all come from this one list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.tools.report.curves import Band, Curve, band_of, on_one_grid
from covey.tools.report.groups import Group
from covey.tools.report.records import RunRecord, Series, recent_means

SCORE = "score"

_SHOWN = ("eval_score", "entropy", "epsilon", "kl", "bonus", "staleness")


class Line(NamedTuple):
    label: str
    number: int
    """The same in each of an environment's charts, so that it can pick a colour."""
    runs: list[Curve]
    band: Band


class Chart(NamedTuple):
    env: str
    quantity: str
    against: str
    lines: list[Line]

    @property
    def is_score(self) -> bool:
        return self.quantity.startswith(SCORE)


def charts_of(groups: Sequence[Group], per_env: bool) -> list[Chart]:
    charts = []
    for env in dict.fromkeys(group.env for group in groups):
        own = [group for group in groups if group.env == env]
        runs = [run for group in own for run in group.runs]
        charts += [_chart(own, SCORE, against) for against in ("steps", "seconds")]
        for name in dict.fromkeys(name for run in runs for name in run.metrics):
            if name in _SHOWN or name.endswith("loss") or name.startswith("info/"):
                charts.append(_chart(own, name, "steps"))
        charts += map(_each_copy, runs * per_env)
    return charts


def _chart(groups: Sequence[Group], quantity: str, against: str) -> Chart:
    lines = []
    for number, group in enumerate(groups):
        logs = [r.score if quantity == SCORE else r.metrics.get(quantity) for r in group.runs]
        curves = [
            Curve(getattr(log, against), log.values) for log in logs if log and len(log.values)
        ]
        if curves:
            lines.append(_line(group.label, number, curves))
    return Chart(groups[0].env, quantity, against, lines)


def _each_copy(run: RunRecord) -> Chart:
    order = np.argsort(run.episode_envs, kind="stable")
    copies, starts = np.unique(run.episode_envs[order], return_index=True)
    lines = []
    for number, (copy, rows) in enumerate(zip(copies, np.split(order, starts)[1:], strict=True)):
        steps, _, scores = recent_means(Series(*(column[rows] for column in run.episodes)))
        lines.append(_line(f"environment {copy:.0f}", number, [Curve(steps, scores)]))
    return Chart(run.env, f"{SCORE} of each environment in {run.path}", "steps", lines)


def _line(label: str, number: int, curves: list[Curve]) -> Line:
    curves = on_one_grid(curves)
    return Line(label, number, curves, band_of(curves))
