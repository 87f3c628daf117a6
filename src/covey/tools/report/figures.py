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

from covey.tools.report.charts import SCORE, Chart
from covey.tools.report.curves import BAND

# Okabe and Ito's, which colour-blind readers can tell apart.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_DASHES = ("-", "--", ":", "-.")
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
_NO_METADATA = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {}}


def color_of(number: int) -> str:
    return _COLORS[number % len(_COLORS)]


def inline_svg(chart: Chart) -> str:
    """With fixed margins, since Matplotlib's own layout would draw everything twice."""
    with _style():
        figure = Figure(figsize=(5.2, 3.3) if chart.is_score else (3.45, 2.3))
        width, height = figure.get_size_inches()
        figure.subplots_adjust(0.62 / width, 0.45 / height, 1 - 0.15 / width, 1 - 0.2 / height)
        _draw(figure.add_subplot(), chart, has_legend=chart.is_score)
        text = _render(figure, "svg").decode(errors="replace")
    return text[text.index("<svg") :]


def paper_figure(charts: Sequence[Chart], kind: str) -> bytes:
    """The score charts, two abreast, as wide as a page's text."""
    scores = [chart for chart in charts if chart.is_score]
    rows = -(-len(scores) // 2)
    with _style():
        figure = Figure(figsize=(7, 2.7 * rows), layout="constrained")
        for place, chart in enumerate(scores, 1):
            axes = figure.add_subplot(rows, 2, place)
            _draw(axes, chart, has_legend=chart.against == "steps")
            title = chart.env.rpartition(":")[2] if chart.quantity == SCORE else chart.quantity
            axes.set_title(_fitted(title), fontsize=9)
            axes.set_ylabel(SCORE)
        if any(len(line.runs) > 1 for chart in scores for line in chart.lines):
            figure.supxlabel(BAND, fontsize=6.5)
        return _render(figure, kind)


def _draw(axes: Axes, chart: Chart, has_legend: bool) -> None:
    handles = []
    for line in chart.lines:
        color, (at, mean, low, high) = color_of(line.number), line.band
        if len(line.runs) > 1:
            for run in line.runs:
                axes.plot(*run, color=color, linewidth=0.5, alpha=0.45)
            axes.fill_between(at, low, high, color=color, alpha=0.15, lw=0)
        dashes = _DASHES[line.number // len(_COLORS) % len(_DASHES)]
        marker = "o" if len(at) == 1 else ""
        handles += axes.plot(at, mean, color=color, linewidth=1.4, linestyle=dashes, marker=marker)
    axes.set_xlabel(chart.against)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if chart.against == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if not handles:
        axes.text(0.5, 0.5, "No episode has ended yet.", ha="center", transform=axes.transAxes)
    elif has_legend and len(handles) <= _MOST_IN_LEGEND:
        counts = [f", {len(line.runs)} runs" * (len(line.runs) > 1) for line in chart.lines]
        labels = [_fitted(line.label) + n for line, n in zip(chart.lines, counts, strict=True)]
        axes.legend(handles, labels, loc="lower right", fontsize=7, ncols=1 + (len(handles) > 8))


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
    figure.savefig(content, format=kind, metadata=_NO_METADATA[kind])
    return content.getvalue()
