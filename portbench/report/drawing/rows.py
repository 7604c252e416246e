"""Charts that have a labelled row for each thing: bars, dots and grids."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.patches import Rectangle

from portbench.report import formats, phrases
from portbench.report.charts import Bars, Dots, Grid, Row
from portbench.report.colours import BAD, GOOD, INK, MUTED, PAPER, RULE, Style, style
from portbench.report.drawing.canvas import (
    LINE,
    SMALL,
    WIDTH,
    Canvas,
    log_ticks,
    number,
    width_of,
    wrapped,
)
from portbench.report.drawing.svg import Band, Point
from portbench.results.row import Ratio

T = TypeVar("T")

_WIDEST_LABEL = 115
_TWO_LINES = 23  # the height of a row whose label has two
_HEADING = 18  # also the height of a grid's row, so that a heading takes up one
# Shades are translucent, so that they suit a dark page too.
_SHADES = LinearSegmentedColormap.from_list(
    "shades",
    [
        (0, to_rgba(BAD, 0.6)),
        (0.48, to_rgba(BAD, 0.08)),
        (0.49, to_rgba(MUTED, 0.07)),
        (0.51, to_rgba(MUTED, 0.07)),
        (0.52, to_rgba(GOOD, 0.08)),
        (1, to_rgba(GOOD, 0.6)),
    ],
)


class _Layout(NamedTuple):
    axes: Axes  # its y is in points down the panel
    ys: list[float]


def _label_width(rows: Sequence[Row[T]]) -> float:
    return min(_WIDEST_LABEL, max(width_of(row.label) for row in rows)) + 8


def _lay_out(
    canvas: Canvas,
    rows: Sequence[Row[T]],
    pitch: float,
    left: float,
    right: float,
    remarks: Mapping[str, str] | None = None,
) -> _Layout:
    """Writes the headings and the labels, and leaves axes beside them."""
    y, ys, group = canvas.y, [], ""
    for row in rows:
        if row.group != group:
            group = row.group
            heading = "".join(wrapped(group, WIDTH, 1))
            backing = {"facecolor": PAPER, "edgecolor": "none", "pad": 1.5}
            canvas.text(0, y + 11, heading, weight="bold", bbox=backing)
            if remark := (remarks or {}).get(group):
                canvas.text(WIDTH, y + 11, remark, SMALL, color=BAD, ha="right", bbox=backing)
            y += _HEADING
        ys.append(y + pitch / 2)
        label = wrapped(row.label, _WIDEST_LABEL, 2 if pitch >= _TWO_LINES else 1)
        for line, words in enumerate(label):
            canvas.text(0, ys[-1] + (LINE - 1) * (line - (len(label) - 1) / 2), words)
        if row.adapter:
            canvas.bands.append(Band(y, pitch, row.adapter))
        y += pitch
    top = canvas.y
    axes = canvas.axes(left, right, y - top)
    axes.set_ylim(y, top)
    return _Layout(axes, ys)


def _tip(row: Row[T], *facts: str) -> str:
    name = ", ".join(filter(None, [row.group, row.label, row.kind]))
    return f"{name}: {'; '.join(filter(None, facts))}"


def _ends(ratio: Ratio) -> tuple[float, float]:
    return ratio.interval or (ratio.value, ratio.value)


def _whiskers(
    axes: Axes, ratios: Mapping[float, Ratio], room: tuple[float, float], colour: str, width: float
) -> None:
    """An arrowhead marks one that goes on past the room."""
    if not ratios:
        return
    ys, ends = np.array(list(ratios)), np.array(list(map(_ends, ratios.values())))
    shown = ends.clip(*room)
    axes.hlines(ys, *shown.T, color=colour, linewidth=width)
    for side, head in enumerate("<>"):
        if (cut := shown[:, side] != ends[:, side]).any():
            axes.plot(shown[cut, side], ys[cut], head, color=colour, ms=3.5, clip_on=False)


def draw_bars(canvas: Canvas, chart: Bars, styles: Mapping[str, Style]) -> None:
    rows, pitch = chart.rows, 15
    canvas.y += LINE if chart.mark else 0
    axes, ys = _lay_out(canvas, rows, pitch, _label_width(rows), WIDTH - 2)
    limits = axes.get_ylim()
    bars = [
        (y, (styles[label] if bar.style is None else style(bar.style)).colour, bar.length)
        for y, (label, bar, *_) in zip(ys, rows, strict=True)
        if bar.length
    ]
    if bars:
        places, colours, lengths = zip(*bars, strict=True)
        spacing = min(np.diff(places), default=1)
        sns.barplot(
            x=[length.value for length in lengths],
            y=places,
            hue=colours,
            palette={colour: colour for colour in colours},
            orient="y",
            native_scale=True,
            dodge=False,
            width=(pitch - 4.5) / spacing,
            saturation=1,
            linewidth=0,
            errorbar=None,
            legend=False,
            ax=axes,
        )
    longest = max([length.value for *_, length in bars] + [chart.mark[1] if chart.mark else 0])
    _whiskers(axes, {y: length for y, _, length in bars}, (0, longest * 1.04), INK, 0.8)
    axes.set(xlim=(0, (longest or 1) * 1.24), ylim=limits, yticks=[])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], prune="upper"))
    axes.xaxis.set_major_formatter(ticker.FuncFormatter(number))
    if chart.mark:
        name, at = chart.mark
        mark_x, top = canvas.place(axes, at, limits[1])
        canvas.text(mark_x, top - 6, name, SMALL, color=MUTED, ha="center")
    for y, row in zip(ys, rows, strict=True):
        length, text, *_ = row.value
        end = min(_ends(length)[1], longest * 1.04) if length else 0
        backing = {"facecolor": PAPER, "edgecolor": "none", "pad": 0.5}
        x, _ = canvas.place(axes, end, y)
        canvas.text(x + 4, y, text, color=INK if length else MUTED, bbox=backing)
        if chart.mark and not (text and x + 2 < mark_x < x + 6 + width_of(text)):
            stretch = y - pitch / 2, y + pitch / 2
            axes.vlines(chart.mark[1], *stretch, color=MUTED, linewidth=0.8, ls=(0, (3.75, 2.5)))
        facts = [f"{formats.estimate(length)} {chart.axis}" if length else text]
        facts += (f"{name} {value}" for name, value in row.value.details.items() if value)
        at, _ = canvas.place(axes, length.value if length else 0, y)
        canvas.points.append(Point(at, y, _tip(row, *facts), pitch))
    canvas.axis_label(axes, chart.axis)


def draw_dots(canvas: Canvas, chart: Dots, styles: Mapping[str, Style]) -> None:
    rows = chart.rows
    names = list(dict.fromkeys(name for row in rows for name in row.value))
    are_variants = all(name in styles for name in names)
    looks = {
        name: styles[name] if are_variants else style(number + (len(names) == 1))
        for number, name in enumerate(names)
    }
    if len(names) > 1:
        canvas.legend(looks)
    kinds = max(width_of(row.kind, SMALL) for row in rows)
    left = _label_width(rows)
    # The figures of up to two series stand in columns at the right.
    columns = names if len(names) <= 2 else names[:1]
    right = WIDTH - 31 * len(columns)
    # Names of adapters often differ only at their ends.
    pitch = _TWO_LINES if any(wrapped(row.label, _WIDEST_LABEL, 2)[1:] for row in rows) else 14
    axes, ys = _lay_out(canvas, rows, pitch, left + kinds + 4, right, chart.remarks)
    limits = axes.get_ylim()
    dots = [
        (y, row, name, ratio)
        for y, row in zip(ys, rows, strict=True)
        for name, ratio in row.value.items()
        if isinstance(ratio, Ratio)
    ]
    for name, look in looks.items():
        for published in (False, True):
            chosen = [d for d in dots if d[2] == name and (d[1].kind == "published") == published]
            _dot_series(axes, {y: ratio for y, _, _, ratio in chosen}, look, hollow=published)
    _dot_scale(axes, [ratio.value for *_, ratio in dots], chart.percentages)
    room = axes.get_xlim()
    for name, look in looks.items():
        _whiskers(axes, {d[0]: d[3] for d in dots if d[2] == name}, room, look.colour, 1.2)
    axes.set(xlim=room, ylim=limits, yticks=[])
    show = phrases.percent if chart.percentages else phrases.times
    for y, row, name, ratio in dots:
        text = _tip(row, f"{name} {chart.show(ratio)}")
        canvas.points.append(Point(*canvas.place(axes, ratio.value, y), text, pitch))
        if name in columns:
            x = right + 31 * (columns.index(name) + 1)
            canvas.text(x, y, show(ratio.value), color=looks[name].colour, ha="right")
    for y, row in zip(ys, rows, strict=True):
        canvas.text(left, y, row.kind, SMALL, color=MUTED)
        if all(isinstance(value, str) for value in row.value.values()):
            words = wrapped(str(next(iter(row.value.values()), "")), WIDTH - axes.bbox.x0, 1, SMALL)
            backing = {"facecolor": PAPER, "edgecolor": "none", "pad": 2}
            canvas.text(axes.bbox.x0 + 2, y, "".join(words), SMALL, color=MUTED, bbox=backing)
    canvas.axis_label(axes, chart.axis)


def _dot_series(axes: Axes, ratios: Mapping[float, Ratio], look: Style, hollow: bool) -> None:
    if not ratios:
        return
    sns.scatterplot(
        x=[ratio.value for ratio in ratios.values()],
        y=list(ratios),
        marker=look.marker,
        s=26,
        facecolor=PAPER if hollow else look.colour,
        edgecolor=look.colour,
        linewidth=1.1,
        zorder=4 + (look.marker == "o"),
        clip_on=False,
        ax=axes,
    )


def _dot_scale(axes: Axes, values: Sequence[float], percentages: bool) -> None:
    if percentages:
        top = max([*values, 0.05])
        axes.set_xlim(-0.04 * top, 1.06 * top)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
        return
    low, high = min([*values, 1]), max([*values, 1])
    reach = max((high / low) ** 0.07, 1.13)
    axes.set_xscale("log", subs=[])
    axes.set_xlim(low / reach, high * reach)
    log_ticks(axes.xaxis, "x", most=round(axes.bbox.width / 34))
    axes.axvline(1, color=MUTED, linewidth=0.9)


def draw_grid(canvas: Canvas, chart: Grid) -> None:
    rows, pitch = chart.rows, _HEADING
    left = _label_width(rows)
    width = min(64, (WIDTH - left) / len(chart.columns))
    centres = [left + width * (index + 0.5) for index in range(len(chart.columns))]
    heads = [wrapped(column, width, 3, SMALL) for column in chart.columns]
    canvas.y += LINE * max(map(len, heads))
    canvas.text(left - 6, canvas.y - LINE / 2, chart.axis, SMALL, color=MUTED, ha="right")
    for x, head in zip(centres, heads, strict=True):
        for above, words in enumerate(reversed(head)):
            canvas.text(x, canvas.y - LINE * (above + 0.5), words, SMALL, color=MUTED, ha="center")
    canvas.y += 2
    axes, ys = _lay_out(canvas, rows, pitch, left, left + width * len(chart.columns))
    top = axes.get_ylim()[1]
    shades = np.full((round(axes.bbox.height / pitch), len(chart.columns)), np.nan)
    for y, row in zip(ys, rows, strict=True):
        line = int((y - top) / pitch)
        for index, column in enumerate(chart.columns):
            if (cell := row.value.get(column)) is None:
                continue
            if cell.shade is None:
                outline: dict[str, Any] = {"fill": False, "lw": 0.7, "ec": RULE}
                axes.add_patch(Rectangle((index + 0.04, line + 0.07), 0.92, 0.86, **outline))
            else:
                shades[line, index] = cell.shade
            colour = MUTED if cell.shade is None else INK
            words = "".join(wrapped(cell.text, width, 1, SMALL))
            canvas.text(centres[index], y, words, SMALL, color=colour, ha="center")
            text = _tip(row, f"{column} {chart.axis}".strip(), cell.detail or cell.text)
            canvas.points.append(Point(centres[index], y, text, pitch))
    bare: dict[str, Any] = {"cbar": False, "xticklabels": False, "yticklabels": False}
    sns.heatmap(
        shades,
        vmin=-1,
        vmax=1,
        cmap=_SHADES,
        linewidths=2,
        linecolor=PAPER,
        zorder=0,
        ax=axes,
        **bare,
    )
