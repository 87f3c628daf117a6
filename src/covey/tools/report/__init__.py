"""`covey report`: curves and settings from run folders. It imports no user code, and no PyTorch."""

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path

from covey.storage.files import as_cell, prepare_output, write_atomically
from covey.tools.report.charts import Chart, charts_of
from covey.tools.report.figures import paper_figure
from covey.tools.report.groups import Group, group_runs
from covey.tools.report.page import page_of
from covey.tools.report.records import find_runs, read_run

_CSV_COLUMNS = ("env", "group", "quantity", "against", "at", "mean", "low", "high", "runs")


def report(
    paths: Sequence[Path],
    out: Path | None,
    table: Path | None,
    per_env: bool,
    warn: Callable[[str], None],
) -> list[Group]:
    """Write a page or a figure to `out`, and its numbers to `table`."""
    folders = find_runs(paths)
    if out:
        prepare_output(out, "--out", [".html", ".pdf", ".svg"])
    if table:
        prepare_output(table, "--csv", [".csv"])
    groups = group_runs([read_run(folder, warn) for folder in folders])
    charts = charts_of(groups, per_env)
    if out and out.suffix.lower() == ".html":
        write_atomically(out, page_of(groups, charts).encode(errors="replace"))
    elif out:
        write_atomically(out, paper_figure(charts, out.suffix.lower().lstrip(".")))
    if table:
        write_atomically(table, _as_csv(charts).encode())
    return groups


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
