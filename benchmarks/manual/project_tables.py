"""The tables on games, goals and demonstrations."""

from functools import partial
from itertools import groupby

from harness.results import load

from manual.markdown import measured_with, steps, table, text


def _by_seed(part: str, first: str, columns: dict[str, str]) -> str:
    results, lines = load(part), []
    for (task, flags), rows in groupby(results["rows"], lambda row: (row["task"], row["flags"])):
        runs = list(rows)
        figures = [[_figure(run[name]) for run in runs] for name in columns]
        taken = [steps(run["steps"]) for run in runs]
        taken = taken[:1] if len(set(taken)) == 1 else taken
        lines.append([task, f"`{flags}`" if flags else "None", taken, *figures])
    headings = " | ".join([first, "Flags", "Steps", *columns.values()])
    return table(headings, lines) + measured_with(results)


def _figure(value: float | list[float]) -> str:
    return " / ".join(map(text, value)) if isinstance(value, list) else text(value)


_COLUMNS = {
    "self_play": ("Game", {"won": "% won, first / second seat", "lost": "% lost"}),
    "teams": ("Task", {"eval": "Scores"}),
    "goals": ("Task", {"eval": "% of goals reached"}),
    "demonstrations": ("Demonstrations", {"eval": "Scores"}),
}
TABLES = {
    f"learning/{name}": partial(_by_seed, f"learning/{name}", *columns)
    for name, columns in _COLUMNS.items()
}
