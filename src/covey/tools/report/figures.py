"""Drawing charts with Matplotlib."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from covey.tools.report.charts import EVALUATION, SCORE, Chart
from covey.tools.report.curves import BAND
from covey.tools.report.style import FigureSettings

_PANEL_INCHES, _DOTS_PER_INCH = (3.5, 2.7), 300
_LETTERS_PER_INCH = 21  # of the note below
_MOST_IN_LEGEND = 16
_STYLE: Any = {
    "text.parse_math": False,  # names are the user's text
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "covey",
}
_NO_METADATA = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type"))}


def inline_svg(chart: Chart) -> str:
    """With fixed margins, since Matplotlib's own layout would draw everything twice."""
    with _style():
        figure = Figure(figsize=(5.2, 3.3) if chart.is_score else (3.45, 2.3))
        width, height = figure.get_size_inches()
        figure.subplots_adjust(0.62 / width, 0.45 / height, 1 - 0.15 / width, 1 - 0.2 / height)
        _draw(figure.add_subplot(), chart, has_legend=chart.is_score)
        text = _render(figure, "svg").decode(errors="replace")
    return text[text.index("<svg") :]


def paper_figure(charts: Sequence[Chart], style: FigureSettings, kind: str) -> bytes:
    """Two abreast, which by default is as wide as a page's text."""
    columns, rows = min(2, len(charts)), -(-len(charts) // 2)
    size = style.size or (_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows)
    with _style():
        figure = Figure(figsize=size, dpi=_DOTS_PER_INCH, layout="constrained")
        for place, chart in enumerate(charts, 1):
            axes = figure.add_subplot(rows, columns, place)
            _draw(axes, chart, has_legend=chart.against == (style.against or "steps"))
            is_per_env = chart.quantity.startswith(f"{SCORE} ")
            title = chart.quantity if is_per_env else chart.env.rpartition(":")[2]
            quantity = (
                SCORE if is_per_env else chart.quantity.replace(EVALUATION, "evaluation score")
            )
            axes.set_title(_fitted(title if style.title is None else style.title), fontsize=9)
            axes.set_xlabel(_fitted(chart.against if style.xlabel is None else style.xlabel))
            axes.set_ylabel(_fitted(quantity if style.ylabel is None else style.ylabel))
        # A figure that has been cut to size gets its note from its caption.
        if any(len(line.runs) > 1 for chart in charts for line in chart.lines) and not style.size:
            figure.supxlabel(textwrap.fill(BAND, int(_LETTERS_PER_INCH * size[0])), fontsize=6.5)
        return _render(figure, kind)


def _draw(axes: Axes, chart: Chart, has_legend: bool) -> None:
    handles = []
    for line in chart.lines:
        (color, dashes), (at, mean, low, high) = line.pen, line.band
        if len(line.runs) > 1:
            for run in line.runs:
                axes.plot(*run, color=color, linewidth=0.5, alpha=0.45)
            axes.fill_between(at, low, high, color=color, alpha=0.15, lw=0)
        marker = "o" if len(at) == 1 else ""
        handles += axes.plot(at, mean, color=color, linewidth=1.4, linestyle=dashes, marker=marker)
    axes.set_xlabel(chart.against)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if chart.against == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if not handles:
        lack = "No episode has ended yet." if chart.quantity == SCORE else "No run has logged this."
        axes.text(0.5, 0.5, lack, ha="center", transform=axes.transAxes)
    elif has_legend and len(handles) <= _MOST_IN_LEGEND:
        counts = [f", {len(line.runs)} runs" * (len(line.runs) > 1) for line in chart.lines]
        labels = [_fitted(line.label) + n for line, n in zip(chart.lines, counts, strict=True)]
        axes.legend(handles, labels, loc="best", fontsize=7, ncols=1 + (len(handles) > 8))


def _fitted(text: str) -> str:
    """XML cannot hold control characters, and a font cannot draw half a surrogate pair."""
    return textwrap.fill(
        "".join(character if character.isprintable() else " " for character in text), 48
    )


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has its own fonts
        yield


def _render(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, metadata=_NO_METADATA.get(kind))
    return content.getvalue()
