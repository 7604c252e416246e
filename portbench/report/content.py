"""What a report is made of. No text holds markup: the page and the Markdown each escape it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from portbench.analysis.platforms import Kind
from portbench.report.charts import Chart
from portbench.results.row import Ratio


class Finding(Struct):
    """An answer that the data gives. It also goes into summary.json."""

    kind: Kind | None  # None for one that concerns every reader, such as a wrong answer
    text: str
    ratios: dict[str, Ratio] = {}  # by adapter


@dataclass
class Headline:
    """A sentence for the first screen, which links to the part that it is in."""

    text: str


@dataclass
class Table:
    """A row with an `adapter` shows only while the reader has that adapter chosen."""

    title: str
    rows: Sequence[Mapping[str, str]]
    folded: bool = False  # out of sight in the page, and left out of the Markdown
    narrow: bool = False  # its columns fit a phone, where other tables become a card for each row

    @property
    def columns(self) -> list[str]:
        filled = {name for row in self.rows for name, text in row.items() if text}
        return [name for name in dict.fromkeys(n for r in self.rows for n in r) if name in filled]


@dataclass
class Commands:
    lines: Sequence[str]


@dataclass
class Figure:
    """Panels that answer one question."""

    caption: str
    charts: Sequence[Chart]
    pinned: bool = False  # it shows the same whichever adapters are chosen

    @property
    def table(self) -> Table:
        titles = {chart.title for chart in self.charts if not chart.adapter}
        rows = [
            {"adapter": chart.adapter, "panel": chart.title if len(titles) > 1 else ""} | row
            for chart in self.charts
            for row in chart.table_rows()
        ]
        return Table("The figure's numbers", rows, folded=True)


@dataclass
class Detail:
    """For the page alone, which keeps the Markdown short."""

    item: "Item"


@dataclass
class Part:
    """A section, or a part of one."""

    title: str
    question: str
    items: Sequence["Item"]
    detail: bool = False  # for the page alone
    anchor: str = field(default="", init=False)

    def walk(self) -> Iterator[tuple["Part", "Item"]]:
        """Every item at any depth, with the part that it is in."""
        for item in map(unwrapped, self.items):
            yield self, item
            if isinstance(item, Part):
                yield from item.walk()


Item = Part | Finding | Headline | Figure | Table | Commands | Detail | str


def unwrapped(item: Item) -> Item:
    return item.item if isinstance(item, Detail) else item


def part(title: str, question: str, items: Iterable[Item], detail: bool = False) -> Iterator[Part]:
    """Nothing, if it would hold words and no data."""
    kept = [item for item in items if not _is_empty(item)]
    if any(isinstance(unwrapped(item), Part | Finding | Figure | Table) for item in kept):
        yield Part(title, question, kept, detail)


def _is_empty(item: Item) -> bool:
    match item:
        case Detail():
            return _is_empty(item.item)
        case Figure():
            return not item.charts
        case Table():
            return not item.rows
        case Commands():
            return not item.lines
    return item == ""


@dataclass
class Document:
    title: str
    alerts: Sequence[str]
    headlines: Sequence[tuple[str, Part]]
    picture: Figure | None
    sections: Sequence[Part]
