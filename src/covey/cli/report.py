"""`covey report`"""

from functools import partial
from pathlib import Path

import click

from covey.cli.options import echo

_FILE = click.Path(path_type=Path, readable=False)


@click.command("report")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=_FILE)
@click.option(
    "--out",
    type=_FILE,
    metavar="FILE",
    help="A page (.html) or a figure (.pdf, .svg). Unset: report.html.",
)
@click.option("--csv", "table", type=_FILE, metavar="FILE.csv", help="The curves' numbers.")
@click.option("--per-env", is_flag=True, help="Add a curve for each of a run's environments.")
def report_command(
    runs: tuple[Path, ...], out: Path | None, table: Path | None, per_env: bool
) -> None:
    """Plot and compare runs, live or finished.

    Each RUN is a run folder, or a folder with runs inside. Seeds of one recipe are grouped.
    """
    from covey.storage.files import unused_name
    from covey.tools.report import report
    from covey.tools.report.page import final_score, is_report

    out = out or (None if table else unused_name(Path("report.html"), is_report))
    for group in report(runs, out, table, per_env, warn=partial(echo, err=True)):
        count = f"{len(group.runs)} run{'s' * (len(group.runs) > 1)}"
        echo(f"{group.env}, {group.label}: score {final_score(group)} ({count})")
    echo(f"Wrote {' and '.join(str(path) for path in (out, table) if path)}.")
