"""The mean of several runs' curves, and its 95% interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.reporting.records import Floats

_POINTS = 200


class Curve(NamedTuple):
    at: Floats
    values: Floats

    def sampled(self, at: Floats) -> Floats:
        """A score holds until the next episode ends."""
        return self.values.take(np.searchsorted(self.at, at, side="right") - 1, mode="clip")

    def thinned(self) -> "Curve":
        if len(self.at) <= _POINTS:
            return self
        at = np.linspace(self.at[0], self.at[-1], _POINTS)
        return Curve(at, self.sampled(at))


class Band(NamedTuple):
    at: Floats
    mean: Floats
    margin: Floats
    """Half the interval's width. Zeros for one run."""


def band_of(curves: Sequence[Curve]) -> Band:
    """Over the span that every run covers, so that each point rests on them all."""
    if len(curves) == 1:
        at, values = curves[0].thinned()
        return Band(at, values, np.zeros_like(values))
    first, last = max(each.at[0] for each in curves), min(each.at[-1] for each in curves)
    at = np.unique(np.linspace(first, last, _POINTS * int(first <= last)))
    return Band(at, *mean_and_margin(np.array([each.sampled(at) for each in curves])))


def mean_and_margin(samples: Floats) -> tuple[Floats, Floats]:
    """Student's 95% interval for the mean, over the first axis."""
    count = len(samples)
    return samples.mean(0), _student(count - 1) * samples.std(0, ddof=1) / np.sqrt(count)


def _student(degrees: int) -> float:
    """The 97.5th percentile. With t = √degrees tan θ, the density of θ is cos^(degrees - 1)."""
    edges = np.linspace(0, np.pi / 2, 20_001)
    masses = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (degrees - 1))
    return float(np.sqrt(degrees) * np.tan(np.interp(0.95, masses / masses[-1], edges[1:])))
