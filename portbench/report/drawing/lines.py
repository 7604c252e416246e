"""A line for each variant, along a size."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.markers import CARETDOWN, CARETUP

from portbench.report import formats
from portbench.report.charts import Lines
from portbench.report.colours import MUTED, Style
from portbench.report.drawing.canvas import SMALL, WIDTH, Canvas, log_ticks, number, width_of
from portbench.report.drawing.svg import Point


def draw_lines(canvas: Canvas, chart: Lines, styles: Mapping[str, Style]) -> None:
    looks = {series.variant: styles[series.variant] for series in chart.series}
    canvas.legend(looks)
    canvas.paragraph(chart.y_label, SMALL, color=MUTED)
    canvas.y += 4
    axes = canvas.axes(32, WIDTH - 10, 125)
    points = [(s.variant, x, estimate) for s in chart.series for x, estimate in s.points.items()]
    names, xs, estimates = zip(*points, strict=True)
    sns.lineplot(
        x=np.array(xs, float),
        y=[estimate.value for estimate in estimates],
        hue=names,
        style=names,
        palette={name: look.colour for name, look in looks.items()},
        markers={name: look.marker for name, look in looks.items()},
        dashes=False,
        markersize=4.5,
        markeredgewidth=0,
        linewidth=1.4,
        estimator=None,
        legend=False,
        clip_on=False,
        ax=axes,
    )
    _scale(axes, chart, sorted(set(xs)), [estimate.value for estimate in estimates])
    for series in chart.series:
        colour = looks[series.variant].colour
        if bands := [(float(x), *e.interval) for x, e in series.points.items() if e.interval]:
            at, low, high = zip(*bands, strict=True)
            axes.vlines(at, low, high, color=colour, linewidth=1, alpha=0.6)
            _mark_cut_whiskers(axes, bands, colour)
        if series.ringed is not None:
            y = series.points[series.ringed].value
            axes.plot(float(series.ringed), y, "o", markersize=11, fillstyle="none", color=colour)
    for name, x, estimate in points:
        where = f"{name}, {chart.x_label} {chart.x_format(x)}"
        text = f"{where}: {formats.estimate(estimate)} {chart.y_label}"
        canvas.points.append(Point(*canvas.place(axes, x, estimate.value), text))
    canvas.axis_label(axes, chart.x_label)


def _mark_cut_whiskers(axes: Axes, bands: list[tuple[float, float, float]], colour: str) -> None:
    """With an open arrowhead, since the filled ones stand for variants."""
    bottom, top = axes.get_ylim()
    for edge, head, cut in (
        (bottom, CARETDOWN, [x for x, low, _ in bands if low < bottom]),
        (top, CARETUP, [x for x, _, high in bands if high > top]),
    ):
        if cut:
            look: dict[str, Any] = {"mfc": "none", "mew": 0.9, "ms": 5, "clip_on": False}
            axes.plot(cut, [edge] * len(cut), ls="", marker=head, color=colour, **look)


def _scale(axes: Axes, chart: Lines, xs: list[int], ys: list[float]) -> None:
    if chart.log_x:
        axes.set_xscale("log", base=2, subs=[])
    if chart.log_y:
        axes.set_yscale("log", subs=[])
        axes.set_ylim(min(ys) / 1.3, max(ys) * 1.3)
        log_ticks(axes.yaxis)
    else:
        axes.set_ylim(0, 1.08 * max(ys) or 1)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(ticker.FuncFormatter(number))
    axes.set_xlim(*axes.get_xlim())
    room = axes.bbox.width / (max(width_of(chart.x_format(x), SMALL) for x in xs) + 16)
    ticks = xs[:: math.ceil(len(xs) / room)]
    axes.set_xticks([float(x) for x in ticks], [chart.x_format(x) for x in ticks])
    axes.minorticks_off()
    axes.xaxis.grid(False)
