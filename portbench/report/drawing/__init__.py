"""Draws charts with seaborn. Each is an image of its own, so that a page can reflow them."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import matplotlib as mpl
import seaborn as sns

from portbench.report.charts import Bars, Chart, Dots, Grid, Lines, RowChart
from portbench.report.colours import BAD, MUTED, RULE, Style
from portbench.report.drawing import lines, rows
from portbench.report.drawing.canvas import SMALL, Canvas
from portbench.report.drawing.svg import Image

_MOST_ROWS, _MOST_LINES = 48, 12

_SETTINGS: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    "font.family": "DejaVu Sans",
    "font.size": SMALL,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.pad": 1.5,
    "ytick.major.pad": 0,
    "svg.fonttype": "none",  # the reader's browser has the glyphs for any name
    "text.parse_math": False,  # a $ in a name is text
    "text.usetex": False,
}


def draw(chart: Chart, styles: Mapping[str, Style], name: str) -> Image:
    """`name` keeps its ids apart from those of the page's other images."""
    with mpl.rc_context(_SETTINGS | {"svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(chart.title, chart.subtitle)
        chart = _what_fits(chart, canvas)
        match chart:
            case Lines():
                lines.draw_lines(canvas, chart, styles)
            case Bars():
                rows.draw_bars(canvas, chart, styles)
            case Dots():
                rows.draw_dots(canvas, chart, styles)
            case Grid():
                rows.draw_grid(canvas, chart)
        return canvas.image()


def _what_fits(chart: Chart, canvas: Canvas) -> Chart:
    """Says on the canvas what is left out, since that may be the fastest."""

    def say(most: int, count: int, things: str) -> None:
        text = f"Only the first {most} of {count:,} {things}. The page's table has them all."
        canvas.paragraph(text, SMALL, color=BAD)

    if isinstance(chart, Lines) and len(chart.series) > _MOST_LINES:
        say(_MOST_LINES, len(chart.series), "lines")
        return replace(chart, series=chart.series[:_MOST_LINES])
    if isinstance(chart, RowChart) and len(chart.rows) > _MOST_ROWS:
        say(_MOST_ROWS, len(chart.rows), "rows")
        return replace(chart, rows=chart.rows[:_MOST_ROWS])
    return chart
