"""Figures as text."""

from collections.abc import Iterable, Sequence
from typing import Any


def table(headings: str, rows: Iterable[Sequence[Any]]) -> str:
    """A first cell that repeats the one above is left blank."""
    lines, above = [f"| {headings} |", "|---" * (headings.count("|") + 1) + "|"], None
    for first, *others in rows:
        cells = ["" if first == above else first, *others]
        lines.append(f"| {' | '.join(map(text, cells))} |")
        above = first
    return "\n".join(lines)


def text(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(text, cell))
    if isinstance(cell, float):
        return f"{round(cell, 0 if abs(cell) >= 100 else 2) + 0:,g}"
    return f"{cell:,}" if isinstance(cell, int) else cell


def steps(count: float) -> str:
    if count >= 1e6:
        return f"{round(count / 1e6, 2):g}M"
    if count < 1000:
        return f"{count:.0f}"
    return f"{round(count / 1000, 1 if count < 10_000 else 0):g}k"


def hardware(results: dict[str, Any]) -> str:
    vectors = f" with {results['vectors']}" if results.get("vectors") else ""
    place = f"{results['cpu']}{vectors}, {results['cores']} cores"
    return f"\n\n*{release(results)} on {place}, {results['date']}.*"


def measured_with(results: dict[str, Any]) -> str:
    return f"\n\n*{release(results)}.*"


def release(results: dict[str, Any]) -> str:
    """The one that was measured."""
    return f"covey {results['versions']['covey']}"
