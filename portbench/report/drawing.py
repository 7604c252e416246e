"""Draws a chart as SVG. Each panel is an image of its own, so that a page can reflow them."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from portbench.report import formats
from portbench.report.colours import Style
from portbench.report.content import Chart, Dots, Grid, Lines
from portbench.results.row import Ratio

_SETTINGS: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    "font.family": "DejaVu Sans",
    "font.size": 8.5,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "grid.color": "#e3e3e3",
    "svg.fonttype": "none",  # the reader's browser has the glyphs for any name
    "svg.hashsalt": "portbench",  # the same results give the same file
    "text.parse_math": False,  # a $ in a name is text
    "text.usetex": False,
}
_STATUS_COLOURS = ["#f2f2f2", "#cfe3f2", "#56B4E9", "#D55E00"]  # not run, skipped, right, failed
_FONT = b"font-family: 'DejaVu Sans'"
_MOST_TICKS = 6
_LOG_STEPS = (
    (1, 1.1, 1.2, 1.5, 2, 3, 4, 5, 6, 7, 8, 9),
    (1, 1.5, 2, 3, 5, 7),
    (1, 2, 5),
    (1, 3),
    (1,),
)
_LABEL = 22  # characters in a line of a row's label
_MOST_ANNOTATED = 330
_MOST_ROOMY_ROWS = 14
_MOST_SERIES = 24
# In a low cell, and in one with room for two lines.
_SHORT_WORDS = {
    "unsupported": ("unsup.", "unsup-\nported"),
    "timeout": ("timeout", "time-\nout"),
    "not run": ("not run", "not\nrun"),
    "cannot run": ("can't", "cannot\nrun"),
}
_PIXELS_PER_INCH = 96


class Image(NamedTuple):
    svg: bytes
    width: int  # in CSS pixels
    height: int


def draw(chart: Chart, styles: Mapping[str, Style]) -> Image:
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set(xticks=[], yticks=[])  # or seaborn has ticks made that are never shown
        if isinstance(chart, Lines):
            _lines(figure, axes, chart, styles)
        elif isinstance(chart, Dots):
            _dots(figure, axes, chart, styles)
        else:
            _grid(figure, axes, chart)
        # Giving `y` spares a search for a free place, which measures every tick.
        axes.set_title(_wrapped(chart.title, 46, 4), y=1.0)
        bounds = figure.get_tightbbox().padded(0.08)
        svg = io.BytesIO()
        figure.savefig(
            svg, format="svg", bbox_inches=bounds, metadata={"Date": None, "Creator": None}
        )
    # Few readers have the font that the text was measured in.
    text = svg.getvalue().replace(_FONT, _FONT + b", Verdana, sans-serif")
    return Image(text, *(round(side * _PIXELS_PER_INCH) for side in (bounds.width, bounds.height)))


def _wrapped(text: str, width: int, most_lines: int = 2) -> str:
    lines = [
        line
        for paragraph in formats.printable(text).split("\n")
        for line in textwrap.wrap(paragraph, width, max_lines=most_lines, placeholder="...")
    ]
    return "\n".join(lines[:most_lines])


def _number(value: float, _position: object = None) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _legend(axes: Axes, entries: Mapping[str, Mapping[str, Any]], inches_below: float) -> None:
    names = [_wrapped(name, 50) for name in entries]
    axes.legend(
        [Line2D([], [], markersize=5, **look) for look in entries.values()],
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, -inches_below / axes.figure.bbox.height * axes.figure.dpi),
        ncols=max(1, 58 // (max(map(len, names)) + 6)),
        columnspacing=1,
        handletextpad=0.4,
    )


def _lines(figure: Figure, axes: Axes, chart: Lines, styles: Mapping[str, Style]) -> None:
    figure.set_size_inches(3.0, 2.1)
    shown = chart.series[:_MOST_SERIES]
    looks = [styles[series.variant] for series in shown]
    points = [(n, x, e.value) for n, s in enumerate(shown) for x, e in s.points.items()]
    numbers, xs, ys = zip(*points, strict=True)
    sns.lineplot(
        x=np.array(xs, float),
        y=ys,
        hue=numbers,
        style=numbers,
        palette={number: look.colour for number, look in enumerate(looks)},
        markers={number: look.marker for number, look in enumerate(looks)},
        dashes=False,
        markersize=4.5,
        markeredgewidth=0,
        estimator=None,
        legend=False,
        ax=axes,
    )
    for series, look in zip(shown, looks, strict=True):
        if bands := [(float(x), *e.interval) for x, e in series.points.items() if e.interval]:
            at, low, high = zip(*bands, strict=True)
            axes.vlines(at, low, high, color=look.colour, linewidth=1, alpha=0.6)
        if series.mark is not None:
            y = series.points[series.mark].value
            axes.plot(series.mark, y, "o", markersize=12, fillstyle="none", color=look.colour)
    if chart.log_x:
        axes.set_xscale("log", base=2, subs=[])
    if chart.log_y:
        axes.set_yscale("log", subs=[])
        _log_ticks(axes.yaxis)
    else:
        axes.set_ylim(0, 1.08 * max(ys) or 1)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(ticker.FuncFormatter(_number))
    ticks = sorted(set(xs))
    ticks = ticks[
        :: -math.ceil(len(ticks) / (_MOST_TICKS - 1 if ticks[-1] > 9999 else _MOST_TICKS))
    ]
    axes.set_xticks([float(x) for x in ticks], [chart.x_format(int(x)) for x in ticks])
    axes.minorticks_off()
    axes.set_xlabel(_wrapped(chart.x_label, 50, 1), visible=True)
    axes.set_ylabel(_wrapped(chart.y_label, 36), visible=True)
    entries = {
        series.name: {"color": look.colour, "marker": look.marker}
        for series, look in zip(shown, looks, strict=True)
    }
    _legend(axes, entries, 0.4)


def _log_ticks(axis: Axis, suffix: str = "") -> None:
    """The finest of some round steps that fit. All of them include 1."""
    low, high = axis.get_view_interval()
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in _LOG_STEPS:
        ticks = [tick for p in powers for step in steps if low <= (tick := step * 10.0**p) <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    ticks = ticks[:: math.ceil(len(ticks) / _MOST_TICKS) or 1]
    axis.set_ticks(ticks, [_number(tick) + suffix for tick in ticks])


def _dots(figure: Figure, axes: Axes, chart: Dots, styles: Mapping[str, Style]) -> None:
    names = list(dict.fromkeys(name for row in chart.rows.values() for name in row))[:_MOST_SERIES]
    roomy = len(chart.rows) <= _MOST_ROOMY_ROWS
    height = max(0.44, 0.125 * len(names) + 0.08) if roomy else 0.2
    figure.set_size_inches(2.5, height * len(chart.rows) + 0.1)
    values = [*chart.span]
    for row in chart.rows.values():
        for ratio in (ratio for ratio in row.values() if isinstance(ratio, Ratio)):
            values += [ratio.value, *(ratio.interval or ())]
    reach = max((max(values) / min(values)) ** 0.08, 1.1)
    axes.set_xscale("log", subs=[])
    axes.set_xlim(min(values) / reach, max(values) * reach**3)  # with room for the numbers
    looks: dict[str, dict[str, Any]] = {}
    for number, name in enumerate(names):
        colour, marker = styles[chart.variant or name]
        face = "white" if chart.variant and number % 2 else colour
        looks[name] = {"color": colour, "marker": marker, "mfc": face, "linestyle": ""}
        shift = 0.86 * ((number + 0.5) / len(names) - 0.5)
        found = {y + shift: row[name] for y, row in enumerate(chart.rows.values()) if name in row}
        _dot_series(axes, found, looks[name], roomy)
    _log_ticks(axes.xaxis, suffix="x")
    axes.minorticks_off()
    axes.axvline(1, color="#555555", linewidth=1)
    _row_labels(axes, list(chart.rows), 0, roomy)
    axes.set_ylim(len(chart.rows) - 0.5, -0.5)
    axes.hlines(np.arange(0.5, len(chart.rows) - 1), *axes.get_xlim(), color="#cccccc", lw=0.6)
    axes.set_xlabel(_wrapped(chart.x_label, 50, 1))
    _legend(axes, looks, 0.4)


def _dot_series(
    axes: Axes, found: Mapping[float, Ratio | str], look: Mapping[str, Any], roomy: bool
) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
    text: dict[str, Any] = {"size": 6.5, "va": "center", "in_layout": False, "bbox": backing}
    known = {y: ratio for y, ratio in found.items() if isinstance(ratio, Ratio)}
    for y in sorted(found.keys() - known.keys()) if roomy else ():
        place = axes.get_yaxis_transform()
        axes.text(0.01, y, str(found[y]), color=look["color"], transform=place, **text)
    if known:
        lows, highs = zip(*(r.interval or (r.value, r.value) for r in known.values()), strict=True)
        axes.hlines(list(known), lows, highs, color=look["color"], linewidth=1.2)
        axes.plot([r.value for r in known.values()], list(known), markersize=5, zorder=4, **look)
    if known and roomy:
        beside = offset_copy(axes.transData, axes.get_figure(root=True), x=5, units="points")
        for (y, ratio), high in zip(known.items(), highs, strict=True):
            axes.text(
                high, y, _number(round(ratio.value, 2) or ratio.value), transform=beside, **text
            )


def _row_labels(axes: Axes, names: Sequence[str], first_y: float, roomy: bool) -> None:
    """Plain texts, since ticks take several times as long to draw."""
    beside = offset_copy(
        axes.get_yaxis_transform(), axes.get_figure(root=True), x=-4, units="points"
    )
    for number, name in enumerate(names):
        broken = name if len(name) <= _LABEL else name.replace(" (", "\n(", 1)
        text = _wrapped(broken, _LABEL, 3) if roomy else _wrapped(name, 2 * _LABEL + 8, 1)
        axes.text(0, first_y + number, text, size=8, ha="right", va="center", transform=beside)


def _grid(figure: Figure, axes: Axes, chart: Grid) -> None:
    columns = list(dict.fromkeys(name for row in chart.rows.values() for name in row))
    cells = [[row.get(name) for name in columns] for row in chart.rows.values()]
    annotated = len(columns) * len(cells) <= _MOST_ANNOTATED
    roomy = annotated and len(cells) <= _MOST_ROOMY_ROWS
    width = max(0.42, 2.0 / len(columns)) if annotated else 0.2
    figure.set_size_inches(width * len(columns), (0.38 if roomy else 0.2) * len(cells))
    shades = [[np.nan if c is None or c.shade is None else c.shade for c in row] for row in cells]
    palette, top = {
        "gain": ("Blues", 1.25),
        "loss": ("Oranges", 1.25),
        "status": (_STATUS_COLOURS, len(_STATUS_COLOURS) - 1),
    }[chart.scale]
    sns.heatmap(
        np.clip(np.array(shades, float), 0, top if chart.scale == "status" else 1),
        vmin=0,
        vmax=top,
        cmap=palette,
        cbar=False,
        linewidths=1,
        xticklabels=False,
        yticklabels=False,
        ax=axes,
    )
    axes.set_facecolor(_STATUS_COLOURS[0])
    if annotated:
        _annotate(axes, cells, 2.5 if chart.scale == "status" else 0.8, roomy)
    else:
        _colour_key(figure, axes, chart, top)
    _row_labels(axes, list(chart.rows), 0.5, roomy)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(
        np.arange(len(columns)) + 0.5,
        [_wrapped(name, 30, 2) if annotated else _wrapped(name, 52, 1) for name in columns],
        size=8,
        **(slant if max(map(len, columns)) * 0.075 > width else {}),
    )
    axes.grid(False)
    axes.set_xlabel(_wrapped(chart.meaning, 50, 3))


def _annotate(axes: Axes, cells: Sequence[Sequence[Any]], dark_from: float, roomy: bool) -> None:
    for y, row in enumerate(cells):
        for x, cell in enumerate(row):
            if cell:
                colour = "white" if (cell.shade or 0) >= dark_from else "black"
                text = _SHORT_WORDS.get(cell.text, (cell.text,) * 2)[roomy]
                place: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
                axes.text(x + 0.5, y + 0.5, text, size=7.5, color=colour, **place)


def _colour_key(figure: Figure, axes: Axes, chart: Grid, top: float) -> None:
    """For a grid with too many cells to write in."""
    bar = figure.colorbar(axes.collections[0], cax=axes.inset_axes((1.02, 0, 0.025, 1)))
    if chart.scale == "status":
        ticks = (np.arange(4) + 0.5) * top / 4
        bar.set_ticks(list(ticks), labels=["not run", "unsupported", "right", "failed"])
    else:
        bar.set_ticks([0, 0.5, 1], labels=["0%", "50%", "100%"])
        bar.ax.set_ylim(0, 1)
