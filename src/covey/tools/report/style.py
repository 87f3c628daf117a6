"""What a figure shows, and how."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from covey.utils.settings import setting

# Okabe and Ito's, which colour-blind readers can tell apart, and then Paul Tol's muted ones.
_OF_METHODS = {
    "ppo": "#0072b2",
    "a3c": "#d55e00",
    "dqn": "#009e73",
    "sac": "#cc79a7",
    "a2c": "#e69f00",
    "impala": "#56b4e9",
    "trpo": "#444444",
}
_SPARE = ("#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#117733", "#cc6677", "#ddcc77")
_COLORS = (*_OF_METHODS.values(), *_SPARE)
_DASHES = ("-", "--", ":", "-.")

Pen = tuple[str, str]
"""A colour, and dashes."""


def _inches(value: Any) -> Any:
    return (
        re.split(r"\s*[x,\N{MULTIPLICATION SIGN}]\s*", value.lower())
        if isinstance(value, str)
        else value
    )


@dataclass(frozen=True)
class FigureSettings:
    """A figure"""

    metric: str | None = setting(
        None, "What a figure plots. Unset: eval_score where every run has it, or else score."
    )
    against: str | None = setting(
        None, "Its horizontal axis. Unset: a panel for each.", choices=("steps", "seconds")
    )
    title: str | None = setting(None, "Of each panel. Unset: the environment.")
    xlabel: str | None = setting(None, "For the horizontal axis.")
    ylabel: str | None = setting(None, "For the vertical axis.")
    size: tuple[float, float] | None = setting(
        None, "Its width and height in inches, as 3.4x2.4.", low=1, high=30, parse=_inches
    )


def nth_pen(number: int) -> Pen:
    return _COLORS[number % len(_COLORS)], _DASHES[number // len(_COLORS) % len(_DASHES)]


def pens_for(lines: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Pen]:
    """For each (method, label). A method has the same colour in every report, where it can.

    Its further variants, and a method whose colour another has, take those that are left.
    """
    pens: dict[tuple[str, str], Pen] = {}
    for method, label in (lines := list(dict.fromkeys(lines))):
        own = _OF_METHODS.get(method) or _SPARE[zlib.crc32(ascii(method).encode()) % len(_SPARE)]
        if (own, "-") not in pens.values():
            pens[method, label] = own, "-"
    usual = [pen for pen in map(nth_pen, range(len(lines))) if pen not in pens.values()]
    left = [line for line in lines if line not in pens]
    return pens | {
        line: (usual or [nth_pen(0)])[n % max(1, len(usual))] for n, line in enumerate(left)
    }
