"""Puts the sections together, and writes a page, Markdown, figures and summary.json."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from portbench.analysis.cautions import cautions
from portbench.errors import UsageError
from portbench.model.version import VERSION
from portbench.report import folder, pages
from portbench.report.content import Document, Finding, Headline, Part
from portbench.report.evidence import Evidence
from portbench.report.phrases import plain
from portbench.report.sections import (
    checks,
    exchange,
    families,
    implementations,
    memory,
    portability,
    shipping,
    sizes,
    support,
    transpose,
    vendors,
    why,
)
from portbench.results.result_set import ResultSet

SUMMARY_VERSION = 1

_LEADING = ("The bit transpose", "Kernels")  # their sentence comes first, though they come later


class Report(NamedTuple):
    summary: dict[str, Any]
    digest: str  # the sentences that the page opens with, and the cautions


def write_report(result_set: ResultSet, out: Path) -> Report:
    try:
        folder.refuse_foreign_files(out)
        evidence = Evidence(result_set)
        document, summary = compose(evidence)
        files = pages.render(document, evidence)
        files["summary.json"] = msgspec.json.format(msgspec.json.encode(summary), indent=1) + b"\n"
        folder.write(out, files)
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}") from None
    lines = [*document.alerts, *(f"- {text}" for text, _ in document.headlines)]
    lines += (f"Caution: {caution}" for caution in summary["cautions"])
    return Report(summary, "\n".join(map(plain, lines)))


def compose(evidence: Evidence) -> tuple[Document, dict[str, Any]]:
    """The document, and summary.json."""
    warnings = list(cautions(evidence.result_set, evidence.platforms, evidence.workloads))
    recommendations = shipping.recommendations(evidence)
    metrics = portability.metrics(evidence)
    by_vendor = list(vendors.build(evidence))
    across = [
        *sizes.build(evidence),
        *implementations.build(evidence),
        *shipping.build(evidence, recommendations),
    ]
    results = [*exchange.build(evidence), *why.build(evidence), *families.build(evidence)]
    details = [
        *memory.build(evidence),
        *checks.build(evidence),
        *portability.build(evidence, metrics),
    ]
    sections = (
        [*by_vendor, *across, *results, *details]
        if evidence.compares_vendors
        else [*results, *across, *details, *by_vendor]
    )
    sections += support.build(evidence, warnings)
    _give_anchors(sections)
    alerts = list(support.alerts(evidence))
    leading = _LEADING if evidence.compares_vendors else (*_LEADING, "Evidence")
    leading_first = sorted(sections, key=lambda section: section.title not in leading)
    placed = [pair for section in leading_first for pair in section.walk()]
    findings = [*alerts, *(item for _, item in placed if isinstance(item, Finding))]
    document = Document(
        title=_title(evidence),
        alerts=[alert.text for alert in alerts],
        headlines=[(item.text, part) for part, item in placed if isinstance(item, Headline)],
        picture=transpose.picture(evidence) or families.picture(evidence),
        sections=sections,
    )
    summary = {
        "type": "portbench-report",
        "format": SUMMARY_VERSION,
        "portbench": VERSION,
        "findings": [Finding(each.kind, plain(each.text), each.ratios) for each in findings],
        "cautions": warnings,
        "adapters": support.as_data(evidence),
        "best": list(families.bests(evidence)),
        "portability": portability.as_data(metrics),
        "recommendations": shipping.as_data(recommendations),
    }
    return document, summary


def _title(evidence: Evidence) -> str:
    if transpose.chained(evidence):
        return "Subgroups or workgroup memory, for a bit-matrix transpose?"
    return "Which variant is fastest?" if evidence.ranked else "Which variants are right?"


def _give_anchors(sections: Sequence[Part]) -> None:
    """As GitHub makes them from headings, so that a link works in the Markdown too."""
    inner = [item for section in sections for _, item in section.walk() if isinstance(item, Part)]
    taken = {"top", "adapters", "theme", "tip"}  # the page's own
    for part in [*sections, *inner]:
        slug = re.sub(r"[^\w -]", "", plain(part.title)).lower().replace(" ", "-") or "part"
        part.anchor, copies = slug, 0
        while part.anchor in taken:
            copies += 1
            part.anchor = f"{slug}-{copies}"
        taken.add(part.anchor)
