"""Builds the report: a page, Markdown, figures and summary.json."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from portbench.analysis.cautions import cautions
from portbench.errors import UsageError
from portbench.model.version import VERSION
from portbench.report import folder, formats, pages
from portbench.report.colours import Style, styles
from portbench.report.content import Data, Figure, Finding, Item, Table
from portbench.report.drawing import Image, draw
from portbench.report.evidence import Evidence
from portbench.report.sections import (
    checks,
    exchange,
    families,
    memory,
    portability,
    published,
    shipping,
    support,
    transpose,
)
from portbench.results.result_set import ResultSet

SUMMARY_VERSION = 1

_SUMMARY_LISTS = ("adapters", "best", "portability", "recommendations")
_MOST_PANELS, _PANELS_OF_MANY = 9, 6  # of one figure
_MOST_OPEN_ROWS = 32
_FINDINGS_TITLES = {
    "hardware": "On hardware",
    "software": "On software adapters, which show trends and are no guide to GPUs",
}


class _Section(NamedTuple):
    title: str
    build: Callable[[Evidence], Iterator[Item]]
    topic: str  # under which its findings stand
    kernels: Sequence[str] = ()  # it is left out unless one of these ran


_SECTIONS = (
    _Section("Adapters", support.build, ""),
    _Section("The bit transpose", transpose.build, "The bit transpose", ["transpose"]),
    _Section("Hybrid and ballot", exchange.build, "Hybrid, ballot and folded loops", ["transpose"]),
    _Section("Memory", memory.build, "Kernels, memory and checks", memory.KERNELS),
    _Section("Kernels", families.build, "Kernels, memory and checks"),
    _Section("Runtime checks", checks.build, "Kernels, memory and checks"),
    _Section("Portability", portability.build, "What to ship"),
    _Section("What to ship", shipping.build, "What to ship"),
    _Section("The 2020 study", published.build, "", ["transpose"]),
)


class _Panel(NamedTuple):
    path: str
    alt: str
    image: Image


@dataclass
class _Block:
    title: str = ""
    text: str = ""
    panels: Sequence[_Panel] = ()
    tables: Sequence[Table] = ()
    folded: str = ""  # what to click, if the tables are out of sight


class Report(NamedTuple):
    summary: dict[str, Any]
    digest: str  # the findings and cautions that the page opens with


def write_report(result_set: ResultSet, out: Path) -> Report:
    try:
        folder.refuse_foreign_files(out)
        report, files = _build(Evidence(result_set))
        folder.write(out, files)
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}") from None
    return report


def _build(evidence: Evidence) -> tuple[Report, dict[str, bytes]]:
    looks = styles(support.variants_of(evidence.platforms).values())
    timed = {workload.kernel for workload in evidence.workloads}
    by_topic: dict[str, list[Finding]] = defaultdict(list)
    data: dict[str, list[object]] = {key: [] for key in _SUMMARY_LISTS}
    sections = []
    files: dict[str, bytes] = {}
    for title, build, topic, kernels in _SECTIONS:
        items = list(build(evidence)) if not kernels or timed.intersection(kernels) else []
        by_topic[topic] += (item for item in items if isinstance(item, Finding))
        for item in (item for item in items if isinstance(item, Data)):
            data[item.key] += item.rows
        if blocks := list(_blocks(items, looks)):
            sections.append({"title": title, "blocks": blocks})
        files |= {panel.path: panel.image.svg for block in blocks for panel in block.panels}

    warnings = list(cautions(evidence.result_set, evidence.platforms, evidence.workloads))
    findings = [finding for of_topic in by_topic.values() for finding in of_topic]
    alerts = [finding.text for finding in findings if finding.kind is None]
    by_kind = [
        (title, topics)
        for kind, title in _FINDINGS_TITLES.items()
        if (topics := _of(kind, by_topic))
    ] or [("No times", {"Verified only": ["These files hold no times to rank. See what ran."]})]
    summary = {"type": "portbench-report", "format": SUMMARY_VERSION, "portbench": VERSION}
    summary |= {"findings": findings, "cautions": warnings, **data}
    context = {"alerts": alerts, "findings": by_kind, "cautions": warnings, "sections": sections}
    files |= pages.render(context | {"scope": _scope(evidence)})
    files["summary.json"] = msgspec.json.format(msgspec.json.encode(summary), indent=1) + b"\n"
    title, topics = by_kind[0]
    lines = [f"- {text}" for texts in topics.values() for text in texts]
    digest = "\n".join([*alerts, f"{title}:", *lines, *(f"Caution: {w}" for w in warnings)])
    return Report(summary, formats.printable(digest)), files


def _of(kind: str, by_topic: Mapping[str, Sequence[Finding]]) -> dict[str, list[str]]:
    texts = {topic: [f.text for f in found if f.kind == kind] for topic, found in by_topic.items()}
    return {topic: found for topic, found in texts.items() if found}


def _scope(evidence: Evidence) -> str:
    kinds = Counter(platform.kind for platform in evidence.platforms)
    timed = sum(
        measurement.timed
        for platform in evidence.platforms
        for measurement in platform.measurements
    )
    names = {"other": "that are checked and not ranked"}
    counts = ", ".join(f"{count} {names.get(kind, kind)}" for kind, count in kinds.items())
    return (
        f"Adapters: {counts}. "
        f"Timed cases: {timed:,}, each verified in every round. Brackets hold 95% intervals, "
        "which cover one run on one card."
    )


def _blocks(items: Sequence[Item], looks: Mapping[str, Style]) -> Iterator[_Block]:
    for item in items:
        if isinstance(item, str):
            yield _Block(text=item)
        elif isinstance(item, Table) and item.rows:
            is_long = len(item.rows) > _MOST_OPEN_ROWS or item.folded
            yield _Block(tables=[item], folded=item.title if is_long else "")
        elif isinstance(item, Figure) and item.charts:
            yield _figure_block(item, looks)
    if absent := [item.title for item in items if isinstance(item, Figure) and not item.charts]:
        yield _Block(text=f"Not run, or not enough to draw: {'; '.join(absent)}.")


def _figure_block(figure: Figure, looks: Mapping[str, Style]) -> _Block:
    shown = _MOST_PANELS if len(figure.charts) <= 2 * _MOST_PANELS else _PANELS_OF_MANY
    panels = [
        _Panel(
            f"{folder.FIGURES}/{figure.name}-{number}.svg",
            f"{figure.title}: {chart.title}",
            draw(chart, looks),
        )
        for number, chart in enumerate(figure.charts[:shown], start=1)
    ]
    more = len(figure.charts) - len(panels)
    rest = f" The tables hold {more} more panels." if more else ""
    return _Block(figure.title, figure.caption + rest, panels, figure.tables, "Tables")
