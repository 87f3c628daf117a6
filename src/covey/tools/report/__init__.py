"""`covey report`: curves and settings from run folders. It imports no user code, and no PyTorch."""

import csv
import io
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from covey.errors import InputError
from covey.storage.files import as_cell, prepare_output, unused_name, write_atomically
from covey.tools.report.charts import Chart, charts_of, figure_charts
from covey.tools.report.figures import paper_figure
from covey.tools.report.groups import Group, group_runs
from covey.tools.report.page import is_report, page_of
from covey.tools.report.records import find_runs, read_run
from covey.tools.report.style import FigureSettings
from covey.utils.settings import build, flatten

PathLike = str | os.PathLike[str]

_CSV_COLUMNS = ("env", "group", "quantity", "against", "at", "mean", "low", "high", "runs")
_FIGURES = (".pdf", ".png", ".svg")


def report(
    runs: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    csv: PathLike | None = None,
    per_env: bool = False,
    labels: Sequence[str] = (),
    metric: str | None = None,
    against: str | None = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    size: tuple[float, float] | str | None = None,
) -> Path:
    """Plot and compare runs, and return the file. The keywords mirror `covey report`'s flags.

    Args:
        runs: Run folders, or folders with runs inside.
        out: A page (.html) or a figure (.pdf, .png, .svg). By default report.html.
        csv: A file for the curves' numbers.
        labels: A name for each of `runs`.
        metric: What a figure plots. By default eval_score where every run has it, or else score.
        size: A figure's width and height, in inches.
    """
    style = build(FigureSettings, {n: value for n, value in locals().items() if value is not None})
    paths = [runs] if isinstance(runs, str | os.PathLike) else runs
    page, table = (None if file is None else Path(file) for file in (out, csv))
    files, _ = write_report(
        list(map(Path, paths)), page, table, per_env, labels, style, warnings.warn
    )
    return files[0]


def write_report(
    paths: Sequence[Path],
    out: Path | None,
    table: Path | None,
    per_env: bool,
    labels: Sequence[str],
    style: FigureSettings,
    warn: Callable[[str], Any],
) -> tuple[list[Path], list[Group]]:
    """Write a page or a figure to `out`, and its numbers to `table`. Returns the files too."""
    labels = [labels] if isinstance(labels, str) else labels
    if not paths or len(labels) not in (0, len(paths)):
        raise InputError(
            f"There are {len(paths)} runs to report, and {len(labels)} labels.",
            "Give one --label for each RUN, in the same order.",
        )
    folders = find_runs(paths)
    out = out or (None if table else unused_name(Path("report.html"), is_report))
    is_figure = bool(out and out.suffix.lower() in _FIGURES)
    if not is_figure and (asked := sorted(flatten(style).keys() - {"metric"})):
        raise InputError(f"--{asked[0]} is for a figure.", "Add --out FILE.pdf, .png or .svg.")
    if out:
        prepare_output(out, "--out", [".html", *_FIGURES])
    if table:
        prepare_output(table, "--csv", [".csv"])

    names = {
        folder.path.resolve(): label
        for path, label in zip(paths, labels, strict=False)
        for folder in find_runs([path])
    }
    groups = group_runs([read_run(folder, warn) for folder in folders], names)
    charts = charts_of(groups, per_env, style.metric)
    if out and is_figure:
        shown = figure_charts(groups, per_env, style)
        write_atomically(out, paper_figure(shown, style, out.suffix.lower().lstrip(".")))
    elif out:
        write_atomically(out, page_of(groups, charts).encode(errors="replace"))
    if table:
        write_atomically(table, _as_csv(charts).encode())
    return [file for file in (out, table) if file], groups


def _as_csv(charts: Sequence[Chart]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for chart in charts:
        for line in chart.lines:
            names = [as_cell(label) for label in (chart.env, line.label, chart.quantity)]
            for at, mean, *limits in zip(*(column.tolist() for column in line.band), strict=True):
                limits = limits if len(line.runs) > 1 else ["", ""]
                writer.writerow([*names, chart.against, at, mean, *limits, len(line.runs)])
    return text.getvalue()
