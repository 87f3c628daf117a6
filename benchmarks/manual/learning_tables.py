"""The tables of trials, which count steps."""

import statistics
from typing import Any

from harness.results import load

from manual.markdown import measured_with, steps, table, text


def defaults() -> str:
    rows = (results := load("ablations/defaults"))["rows"]
    lines = [[row["task"], row["variant"], steps(max(row["steps"])), row["eval"]] for row in rows]
    return table("Task | Settings | Steps | Evaluation, each seed", lines) + measured_with(results)


def spaces() -> str:
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in (results := load("learning/spaces"))["rows"]:
        kind = "Continuous" if row.get("does") in ("box", "nested") else "Discrete"
        groups.setdefault((f"`{row['method']}`", kind), []).append(row)
    lines = []
    for label, rows in groups.items():
        scores = [score for row in rows for score in row["eval"]]
        most = max(count for row in rows for count in row["steps"])
        lines.append([*label, len(scores), steps(most), min(scores), sum(s < 0.9 for s in scores)])
    headings = "Method | Actions | Runs | Most steps | Lowest score | Runs under 0.9"
    return table(headings, lines) + measured_with(results)


def methods() -> str:
    """A line for each method, and in it a cell for each task."""
    cells: dict[str, list[str]] = {}
    for row in (results := load("learning/methods"))["rows"]:
        missed = [score for score in row["eval"] if not _is_solved(score, row["target"])]
        solved = f"{len(row['eval']) - len(missed)} of {len(row['eval'])}"
        outcome = f"**{solved}** ({text(missed)})" if missed else solved
        median = steps(statistics.median(row["steps"]))
        cells.setdefault(f"`{row['method']}`", []).append(f"{row['task']}: {outcome}, {median}")
    lines = [[method, *tasks] for method, tasks in cells.items()]
    return table("Method | First task | Second | Third", lines) + measured_with(results)


def _is_solved(score: float, target: float) -> bool:
    """Not by covey's own `NEAR`, so that a change there cannot move the bar."""
    return score >= target - 0.1 * abs(target)


TABLES = {make.__name__: make for make in (defaults, spaces, methods)}
