"""The data of each kind of chart. A chart is one panel of a figure, and rows of its table."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, Self, TypeVar

from portbench.report import formats
from portbench.results.row import Ratio

Estimate = Ratio  # any value with its interval
T = TypeVar("T")


@dataclass(kw_only=True)
class Chart:
    title: str
    subtitle: str = ""
    adapter: str = ""  # if all of it is of one

    @property
    def adapters(self) -> list[str]:
        return [self.adapter] if self.adapter else []

    def of(self, adapters: Collection[str]) -> Self | None:
        """As much of it as concerns these adapters."""
        return self if not self.adapter or self.adapter in adapters else None

    def table_rows(self) -> Iterator[dict[str, str]]:
        raise NotImplementedError


class Series(NamedTuple):
    variant: str
    points: Mapping[int, Estimate]
    ringed: int | None = None  # the x of a point


@dataclass(kw_only=True)
class Lines(Chart):
    x_label: str
    y_label: str
    series: Sequence[Series]
    x_format: Callable[[int], str] = "{:,}".format
    log_x: bool = True
    log_y: bool = False

    def table_rows(self) -> Iterator[dict[str, str]]:
        for x in sorted({x for series in self.series for x in series.points}):
            # The space keeps a variant from sharing a column with a heading of the same name.
            values = {f"{s.variant} ": formats.estimate(s.points.get(x)) for s in self.series}
            yield {self.x_label: self.x_format(x), "values": self.y_label} | values


class Row(NamedTuple, Generic[T]):
    label: str
    value: T
    group: str = ""  # the heading that it stands under
    adapter: str = ""
    kind: str = ""  # of evidence, where a chart has several


@dataclass(kw_only=True)
class RowChart(Chart, Generic[T]):
    rows: Sequence[Row[T]]

    @property
    def adapters(self) -> list[str]:
        return super().adapters or list(dict.fromkeys(r.adapter for r in self.rows if r.adapter))

    def of(self, adapters: Collection[str]) -> Self | None:
        rows = [row for row in self.rows if not row.adapter or row.adapter in adapters]
        return replace(self, rows=rows) if rows and super().of(adapters) else None

    def table_rows(self) -> Iterator[dict[str, str]]:
        for row in self.rows:
            label = "" if row.label == row.adapter else row.label
            names = {"group": row.group, "row": label, "evidence": row.kind}
            yield ({"adapter": row.adapter} if row.adapter else {}) | names | self.cells(row.value)

    def cells(self, value: T) -> dict[str, str]:
        raise NotImplementedError


class Bar(NamedTuple):
    length: Estimate | None
    text: str  # at its end
    details: Mapping[str, str] = {}
    style: int | None = None  # the number of one, in place of its variant's


@dataclass(kw_only=True)
class Bars(RowChart[Bar]):
    """Each row is a variant."""

    axis: str
    mark: tuple[str, float] | None = None  # a line across the bars, and its name

    def cells(self, value: Bar) -> dict[str, str]:
        return {self.axis: formats.estimate(value.length) or value.text, **value.details}


@dataclass(kw_only=True)
class Dots(RowChart[Mapping[str, Ratio | str]]):
    """Ratios on a logarithmic axis. In place of a ratio, a word says why there is none."""

    axis: str
    percentages: bool = False  # on a linear axis, in place of ratios
    remarks: Mapping[str, str] = field(default_factory=dict)  # beside the heading of a group

    def show(self, value: Ratio | str) -> str:
        if isinstance(value, str):
            return value
        return formats.share(value.value) if self.percentages else formats.ratio(value)

    def cells(self, value: Mapping[str, Ratio | str]) -> dict[str, str]:
        return {f"{name} ": self.show(each) for name, each in value.items()}


class Cell(NamedTuple):
    shade: float | None  # from -1 for the worst to 1 for the best, or None if nothing was timed
    text: str
    detail: str = ""


@dataclass(kw_only=True)
class Grid(RowChart[Mapping[str, Cell]]):
    columns: Sequence[str]
    axis: str = ""  # what the columns are

    def cells(self, value: Mapping[str, Cell]) -> dict[str, str]:
        found = {column: value.get(column, Cell(None, "")) for column in self.columns}
        return {f"{name} {self.axis}": cell.detail or cell.text for name, cell in found.items()}
