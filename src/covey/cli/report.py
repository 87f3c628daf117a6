"""`covey report`"""

from functools import partial
from pathlib import Path

import click

from covey.cli.options import echo, given
from covey.utils.settings import build

_FILE = click.Path(path_type=Path, readable=False)


@click.command("report")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=_FILE)
@click.option(
    "--out",
    type=_FILE,
    metavar="FILE",
    help="A page (.html) or a figure (.pdf, .png, .svg). Unset: report.html.",
)
@click.option("--csv", "table", type=_FILE, metavar="FILE.csv", help="The curves' numbers.")
@click.option("--per-env", is_flag=True, help="Add a curve for each of a run's environments.")
@click.option(
    "--label", "labels", multiple=True, metavar="TEXT", help="One for each RUN, in order."
)
@click.option("--metric", metavar="NAME", help="What to plot. Unset: eval_score, or else score.")
@click.option("--against", metavar="steps|seconds", help="A figure's axis. Unset: both.")
@click.option("--title", metavar="TEXT", help="Of a figure's panels. Unset: the environment.")
@click.option("--xlabel", metavar="TEXT", help="For a figure's horizontal axis.")
@click.option("--ylabel", metavar="TEXT", help="For its vertical axis.")
@click.option("--size", metavar="WxH", help="A figure's size in inches, as 3.4x2.4.")
def report_command(
    runs: tuple[Path, ...],
    out: Path | None,
    table: Path | None,
    per_env: bool,
    labels: tuple[str, ...],
    **flags: str | None,
) -> None:
    """Plot and compare runs, live or finished.

    Each RUN is a run folder, or a folder with runs inside. Seeds of one recipe are grouped.
    """
    from covey.tools.report import write_report
    from covey.tools.report.page import final_score
    from covey.tools.report.style import FigureSettings

    style, warn = build(FigureSettings, given(flags)), partial(echo, err=True)
    files, groups = write_report(runs, out, table, per_env, labels, style, warn)
    for group in groups:
        count = f"{len(group.runs)} run{'s' * (len(group.runs) > 1)}"
        echo(f"{group.env}, {group.label}: score {final_score(group)} ({count})")
    echo(f"Wrote {' and '.join(map(str, files))}.")
