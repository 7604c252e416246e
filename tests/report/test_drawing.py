"""A panel that cannot hold everything says so."""

import pytest

from portbench.report.charts import Bar, Bars, Cell, Dots, Grid, Lines, Row, Series
from portbench.report.colours import styles
from portbench.report.drawing import draw
from portbench.results.row import Ratio

ONE = Ratio(1.0, None)


def bars(names):
    return Bars(title="t", axis="GB/s", rows=[Row(name, Bar(ONE, "1x")) for name in names])


def dots(names):
    return Dots(title="t", axis="speed", rows=[Row(name, {"a": ONE}) for name in names])


def grid(names):
    return Grid(title="t", columns=["a"], rows=[Row(name, {"a": Cell(0, "1x")}) for name in names])


def lines(names):
    series = [Series(name, {4: ONE}) for name in names]
    return Lines(title="t", x_label="n", y_label="GB/s", series=series)


@pytest.mark.parametrize("extra", [0, 3])
@pytest.mark.parametrize(("make", "most"), [(bars, 48), (dots, 48), (grid, 48), (lines, 12)])
def test_what_is_left_out_is_counted(make, most, extra):
    names = [f"v{number}" for number in range(most + extra)]
    chart = make(names)
    image = draw(chart, styles([names]), "panel")
    assert len(image.points) == most
    assert (b"Only the first" in image.svg) == bool(extra)
    assert (f"first {most} of {most + extra}".encode() in image.svg) == bool(extra)
    assert names[-1] in str(list(chart.table_rows()))


@pytest.mark.parametrize("high, is_cut", [(1.02, False), (9.0, True)])
def test_a_whisker_that_is_cut_gets_an_arrowhead(high, is_cut):
    def markers(value):
        charts = [
            Bars(title="t", axis="GB/s", rows=[Row("a", Bar(value, "1x"))]),
            Dots(title="t", axis="speed", rows=[Row("a", {"a": value})]),
            Lines(title="t", x_label="n", y_label="GB/s", series=[Series("a", {4: value})]),
        ]
        return [draw(chart, styles([["a"]]), "panel").svg.count(b"<use") for chart in charts]

    assert markers(Ratio(1.0, (0.98, high))) == [count + is_cut for count in markers(ONE)]


def test_long_names_of_adapters_keep_the_ends_that_tell_them_apart():
    names = [f"lavapipe (Mesa 26.2.3, {lanes} lanes, contributed)" for lanes in (4, 8)]
    image = draw(dots(names), {}, "panel").svg
    assert b"4 lanes, contributed)" in image and b"8 lanes, contributed)" in image
