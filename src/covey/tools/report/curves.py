"""The mean of several runs' curves, and its 95% interval."""

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import mpmath
import numpy as np

from covey.tools.report.records import Floats

_POINTS = 200
BAND = (
    "Thin lines are single runs, and a thick one is their mean. Its band is Student's 95% "
    "interval of that mean, cut to the runs' own range."
)


class Curve(NamedTuple):
    at: Floats
    values: Floats

    def sampled(self, at: Floats) -> "Curve":
        """At those places that it spans, by the straight lines that a chart draws."""
        at = at[(at >= self.at[0]) & (at <= self.at[-1])]
        return Curve(at, np.interp(at, self.at, self.values))


class Band(NamedTuple):
    at: Floats
    mean: Floats
    low: Floats
    high: Floats


def on_one_grid(curves: Sequence[Curve]) -> list[Curve]:
    """So that the mean of the lines that are drawn is the line that is drawn of the mean."""
    grid = np.unique(np.concatenate([curve.at for curve in curves]))
    if len(grid) > _POINTS:
        ends = [curve.at[end] for curve in curves for end in (0, -1)]
        grid = np.union1d(np.linspace(grid[0], grid[-1], _POINTS), ends)
    return [curve.sampled(grid) for curve in curves]


def band_of(curves: Sequence[Curve]) -> Band:
    """Of curves on one grid, over the span that all cover, so that each point rests on them all."""
    at = reduce(np.intersect1d, (curve.at for curve in curves))
    samples = np.array([curve.sampled(at).values for curve in curves])
    mean, margin = mean_and_margin(samples) if len(curves) > 1 else (samples[0], 0 * samples[0])
    low, high = samples.min(0), samples.max(0)
    return Band(at, *(line.clip(low, high) for line in (mean, mean - margin, mean + margin)))


def mean_and_margin(samples: Floats) -> tuple[Floats, Floats]:
    """Student's 95% interval for the mean, over the first axis."""
    count = len(samples)
    return samples.mean(0), _student(count - 1) * samples.std(0, ddof=1) / np.sqrt(count)


@cache
def _student(degrees: int) -> float:
    """The 97.5th percentile. Both tails beyond t hold an incomplete beta function's mass."""

    def excess(t: float) -> Any:
        return mpmath.betainc(degrees / 2, 0.5, 0, degrees / (degrees + t**2), True) - 0.05

    return float(mpmath.findroot(excess, (1.9, 13), solver="ridder"))
