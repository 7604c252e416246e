"""The 2020 study's figures, as ratios beside ours."""

import csv
from collections.abc import Iterator
from importlib import resources

from portbench.analysis.summary import grouped
from portbench.report.content import Dots, Figure, Item
from portbench.report.evidence import Evidence
from portbench.report.sections.transpose import AXIS, BASELINE, by_label, chained, speedups
from portbench.results.row import Ratio

_CREDIT = (
    "Brian Merchant and Raph Levien timed these kernels in 2020, in GLSL on Vulkan "
    "(github.com/bzm3r/transpose-timing-tests, commit 6ab5c93). Their figures are published ones, "
    "taken under another method: peak rates, each the mean of 101 runs, with no intervals. They "
    "are not portbench's, and are in no ranking here."
)
_CAUTIONS = (
    "Compare ratios and not rates: their two runs on the RTX 2060 differ by 1.6x. Their shuffle "
    "and ballot loops start each repeat from the input, and their threadgroup and hybrid loops do "
    "not, so a compiler could fold the former. That may be what Intel's 8x8 figure shows; it would "
    "take such a GPU to prove. Their shuffle stages are unrolled, while their hybrid stages are a "
    "loop over tables, and their hybrid needs 16 lanes though it was meant for 8."
)


def ratios(block: int) -> dict[str, dict[str, Ratio | str]]:
    """Over the better of their one- and two-dimensional threadgroup kernels."""
    text = resources.files(__package__).joinpath("published-2020.csv").read_text(encoding="utf-8")
    rows = [row for row in csv.DictReader(text.splitlines()) if int(row["block"]) == block]
    found: dict[str, dict[str, Ratio | str]] = {}
    for device in grouped(rows, lambda row: row["device"]):
        rates = {row["variant"]: float(row["peak_transposes_per_s"]) for row in device}
        baseline = max(rate for variant, rate in rates.items() if variant.startswith(BASELINE))
        name = f"{device[0]['vendor']} {device[0]['device'].removeprefix('Intel(R) ')}"
        found[name] = {
            variant: Ratio(rates[variant] / baseline, None)
            for variant in ("shuffle", "hybrid", "ballot", "hybrid-adaptive")
            if variant in rates
        }
    return found


def build(evidence: Evidence) -> Iterator[Item]:
    yield _CREDIT
    yield _CAUTIONS
    for block in (32, 8):
        panels = {f"Published in 2020, another method: {block}x{block}": ratios(block)}
        for workload in chained(evidence, block):
            if ours := by_label(speedups(workload, rows=1)):
                panels[f"Measured by portbench, {workload.kind}: {block}x{block}"] = ours
        values = [
            ratio.value
            for rows in panels.values()
            for row in rows.values()
            for ratio in row.values()
            if isinstance(ratio, Ratio)
        ]
        span = min(*values, 1), max(*values, 1)
        yield Figure(
            f"published-{block}",
            f"Then and now, {block}x{block}",
            "One row a lane, on one scale.",
            [Dots(title, AXIS, rows, span=span) for title, rows in panels.items()],
        )
