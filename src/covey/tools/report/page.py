"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path

import jinja2
import numpy as np

from covey.tools.report.charts import Chart
from covey.tools.report.curves import BAND, mean_and_margin
from covey.tools.report.figures import inline_svg
from covey.tools.report.groups import Group, as_text, differing
from covey.version import __version__


def page_of(groups: Sequence[Group], charts: Sequence[Chart]) -> str:
    text = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    runs = [run for group in groups for run in group.runs]
    different = differing([run.settings for run in runs])
    template: jinja2.Template = jinja2.Template(text, autoescape=True, trim_blocks=True)
    return template.render(
        envs=list(dict.fromkeys(group.env for group in groups)),
        groups=groups,
        runs=runs,
        charts=charts,
        different=different,
        shared={name: value for name, value in runs[0].settings.items() if name not in different},
        version=__version__,
        band=BAND,
        as_text=as_text,
        final_score=final_score,
        inline_svg=inline_svg,
    )


def is_report(path: Path) -> bool:
    """Whether covey wrote that page."""
    with suppress(OSError), path.open("rb") as file:
        return b"<title>covey report: " in file.read(1000)
    return False


def final_score(group: Group) -> str:
    """The mean of its runs' last scores, and the 95% interval of that."""
    scores = np.array([run.score.values[-1] for run in group.runs if len(run.score.values)])
    if len(scores) < 2:
        return f"{scores[0]:,.2f}" if len(scores) else "none yet"
    return "{:,.2f} +/- {:,.2f}".format(*mean_and_margin(scores))
