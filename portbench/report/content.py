"""What a report is made of. All text is plain: the page and the Markdown each escape it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from portbench.analysis.platforms import Kind
from portbench.report import formats
from portbench.results.row import Ratio

Estimate = Ratio  # any value with its interval


class Finding(Struct):
    kind: Kind | None  # None for one that concerns every reader, such as a wrong answer
    text: str
    ratios: dict[str, Ratio] = {}  # by adapter


@dataclass
class Table:
    title: str
    rows: Sequence[Mapping[str, str]]
    folded: bool = False  # starts out of sight, as a long one does anyway

    @property
    def columns(self) -> list[str]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) for row in self.rows)]


@dataclass
class Data:
    """Rows for summary.json."""

    key: str
    rows: Sequence[Mapping[str, object]]


class Series(NamedTuple):
    name: str
    variant: str  # gives the colour
    points: dict[float, Estimate]
    mark: float | None = None  # the x of a point to ring


@dataclass
class Lines:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    x_format: Callable[[int], str] = "{:,}".format
    log_x: bool = True
    log_y: bool = False

    def table(self) -> Table:
        xs = sorted({x for series in self.series for x in series.points})
        rows = [
            {self.x_label: self.x_format(int(x))}
            | {f"{series.name} ": formats.estimate(series.points.get(x)) for series in self.series}
            for x in xs
        ]
        return Table(f"{self.title}: {self.y_label}", rows)


@dataclass
class Dots:
    """Ratios on a logarithmic axis. In place of a ratio, a word says why there is none."""

    title: str
    x_label: str
    rows: Mapping[str, Mapping[str, Ratio | str]]
    variant: str | None = None  # if the series are settings of one variant, and not variants
    span: tuple[float, float] = (1, 1)  # what the axis covers at least

    def table(self) -> Table:
        rows = [
            {"": name}
            | {f"{s} ": v if isinstance(v, str) else formats.ratio(v) for s, v in row.items()}
            for name, row in self.rows.items()
        ]
        return Table(f"{self.title}: {self.x_label}", rows)


class Cell(NamedTuple):
    shade: float | None  # from 0 to 1, or the number of a status
    text: str
    detail: str = ""  # for the table, if it has more to say


@dataclass
class Grid:
    title: str
    meaning: str
    rows: Mapping[str, Mapping[str, Cell]]
    scale: Literal["gain", "loss", "status"] = "gain"

    def table(self) -> Table:
        rows = [
            {"": name} | {f"{column} ": cell.detail or cell.text for column, cell in row.items()}
            for name, row in self.rows.items()
        ]
        return Table(f"{self.title}: {self.meaning}", rows)


Chart = Lines | Dots | Grid


@dataclass
class Figure:
    """Panels that answer one question. With none, the report says what was not run."""

    name: str  # of its files
    title: str
    caption: str
    charts: Sequence[Chart]
    own_tables: Sequence[Table] = field(default_factory=list)  # in place of the charts' own

    @property
    def tables(self) -> Sequence[Table]:
        return self.own_tables or [chart.table() for chart in self.charts]


Item = Finding | Figure | Table | Data | str
