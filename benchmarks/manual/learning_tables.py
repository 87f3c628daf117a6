"""The tables of trials, which count steps."""

import statistics
from functools import partial
from typing import Any

from harness.results import load

from manual.markdown import measured_with, steps, table, text

_HEADINGS = {"env": "Environment", "method": "Method", "task": "Task", "variant": "Variant"}


def trials(part: str) -> str:
    rows = (results := load(part))["rows"]
    labels = [name for name in _HEADINGS if name in rows[0]]
    headings = " | ".join([*map(_HEADINGS.get, labels), "Steps", "Scores"])
    lines = [[*(_label(row, name) for name in labels), *_outcome(row)] for row in rows]
    return table(headings, lines) + measured_with(results)


def _label(row: dict[str, Any], name: str) -> str:
    if name in ("task", "variant"):
        return row[name]
    return f"`{row[name]}`" + (f" with `--bonus {row['bonus']}`" if "bonus" in row else "")


def _outcome(row: dict[str, Any]) -> list[Any]:
    taken = [steps(count) for count in row["steps"]]
    return [taken[:1] if len(set(taken)) == 1 else taken, text(row["eval"])]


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


_LEARNING = ("lander_and_lake", "memory", "exploration", "pendulum_steps")
_PARTS = [*(f"learning/{name}" for name in _LEARNING), "ablations/defaults"]
TABLES = {"spaces": spaces, "methods": methods} | {part: partial(trials, part) for part in _PARTS}
