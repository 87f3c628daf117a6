"""What a report plots. The page, the figure and the CSV all come from this one list."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from covey.errors import unknown
from covey.tools.report.curves import Band, Curve, band_of, on_one_grid
from covey.tools.report.groups import Group
from covey.tools.report.records import RunRecord, Series, recent_means
from covey.tools.report.style import FigureSettings, Pen, nth_pen

SCORE, EVALUATION = "score", "eval_score"

_AXES = ("steps", "seconds")
_SHOWN = (EVALUATION, "rating", "entropy", "epsilon", "kl", "bonus", "staleness")


class Line(NamedTuple):
    label: str
    pen: Pen
    runs: list[Curve]
    band: Band


class Chart(NamedTuple):
    env: str
    quantity: str
    against: str
    lines: list[Line]

    @property
    def is_score(self) -> bool:
        return self.quantity.startswith(SCORE) or self.quantity == EVALUATION


def charts_of(groups: Sequence[Group], per_env: bool, metric: str | None) -> list[Chart]:
    """A page's, which include any metric that is asked for."""
    logged = dict.fromkeys(name for group in groups for run in group.runs for name in run.metrics)
    if metric and metric not in (SCORE, *logged):
        raise unknown("metric", metric, {SCORE: None, **logged})
    charts = []
    for own, runs in _by_env(groups):
        charts += [_chart(own, SCORE, against) for against in _AXES]
        for name in dict.fromkeys(name for run in runs for name in run.metrics if name != SCORE):
            if name in (*_SHOWN, metric) or name.endswith("loss") or name.startswith("info/"):
                charts.append(_chart(own, name, "steps"))
        charts += map(_each_copy, runs * per_env)
    return charts


def figure_charts(groups: Sequence[Group], per_env: bool, style: FigureSettings) -> list[Chart]:
    charts = []
    for own, runs in _by_env(groups):
        usual = EVALUATION if all(EVALUATION in run.metrics for run in runs) else SCORE
        axes = [style.against] if style.against else _AXES
        charts += [_chart(own, style.metric or usual, against) for against in axes]
        charts += map(_each_copy, runs * per_env)
    return charts


def _by_env(groups: Sequence[Group]) -> Iterator[tuple[list[Group], list[RunRecord]]]:
    for env in dict.fromkeys(group.env for group in groups):
        own = [group for group in groups if group.env == env]
        yield own, [run for group in own for run in group.runs]


def _chart(groups: Sequence[Group], quantity: str, against: str) -> Chart:
    lines = []
    for group in groups:
        logs = [r.score if quantity == SCORE else r.metrics.get(quantity) for r in group.runs]
        curves = [
            Curve(getattr(log, against), log.values) for log in logs if log and len(log.values)
        ]
        if curves:
            lines.append(_line(group.label, group.pen, curves))
    return Chart(groups[0].env, quantity, against, lines)


def _each_copy(run: RunRecord) -> Chart:
    order = np.argsort(run.episode_envs, kind="stable")
    copies, starts = np.unique(run.episode_envs[order], return_index=True)
    lines = []
    for number, (copy, rows) in enumerate(zip(copies, np.split(order, starts)[1:], strict=True)):
        steps, _, scores = recent_means(Series(*(column[rows] for column in run.episodes)))
        lines.append(_line(f"environment {copy:.0f}", nth_pen(number), [Curve(steps, scores)]))
    return Chart(run.env, f"{SCORE} of each environment in {run.path}", "steps", lines)


def _line(label: str, pen: Pen, curves: list[Curve]) -> Line:
    curves = on_one_grid(curves)
    return Line(label, pen, curves, band_of(curves))
