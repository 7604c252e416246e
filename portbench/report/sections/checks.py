"""The price of the safety checks that an implementation adds to a shader."""

from collections.abc import Iterator, Mapping
from typing import get_args

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import speedup
from portbench.analysis.summary import grouped
from portbench.model.job import Checks
from portbench.report import formats, panels
from portbench.report.charts import Cell, Grid, Row
from portbench.report.content import Detail, Figure, Item, Part, part
from portbench.report.evidence import Evidence
from portbench.report.phrases import say, times
from portbench.report.ranking import findings
from portbench.results.estimates import median_seconds
from portbench.results.records import RANKED_PURPOSES
from portbench.results.row import Ratio

_COSTLY = 0.5  # added time at which a cell is darkest

Prices = Mapping[tuple[str, str], Mapping[str, Ratio]]  # by kernel and variant, then by setting


def build(evidence: Evidence) -> Iterator[Part]:
    prices = {platform: found for platform in evidence.ranked if (found := _prices(platform))}
    quoted = {platform: prices[platform] for platform in evidence.quotable_platforms(prices)}
    clauses = {
        f"the checks make a variant of {kernel} take up to {{}} the time": {
            platform: max(costs, key=lambda cost: cost.value)
            for platform, found in quoted.items()
            if (costs := [c["all"] for (k, _), c in found.items() if k == kernel and "all" in c])
        }
        for kernel in evidence.timed_kernels
    }
    items: list[Item] = [
        *findings(clauses),
        Figure("Time over the time with no checks.", [_grid(*each) for each in prices.items()]),
        say("wgpu clamps indices (`bounds`) and guards against endless loops (`loops`)."),
        Detail(
            "Both add instructions, which a kernel that waits for memory can hide. The driver's "
            "robust buffer access stays on under every setting."
        ),
    ]
    yield from part("Runtime checks", "What do the safety checks cost?", items)


def _grid(platform: Platform, prices: Prices) -> Grid:
    def cell(cost: Ratio) -> Cell:
        return Cell((1 - cost.value) / _COSTLY, times(cost.value), formats.ratio(cost, 3))

    rows: list[Row[Mapping[str, Cell]]] = [
        Row(variant, {setting: cell(cost) for setting, cost in costs.items()}, kernel)
        for (kernel, variant), costs in prices.items()
    ]
    columns = [name for name in ("bounds", "loops", "all") if any(name in r.value for r in rows)]
    return Grid(**panels.heading(platform), rows=rows, columns=columns, axis="checks")


def _prices(platform: Platform) -> Prices:
    """For each variant, its fastest configuration among those run with and without checks."""
    timed = [m for m in platform.measurements if m.timed and m.case.purpose in RANKED_PURPOSES]
    prices = {}
    for of_variant in grouped(
        timed, lambda measurement: (measurement.case.kernel, measurement.case.variant)
    ):
        settings = [
            {measurement.case.checks: measurement for measurement in same}
            for same in grouped(of_variant, lambda m: m.case.pooled_key.without("checks"))
        ]
        if compared := [found for found in settings if "none" in found and len(found) > 1]:
            found = max(
                compared, key=lambda f: (f["none"].case.work.amount, -median_seconds(f["none"]))
            )
            case = found["none"].case
            prices[case.kernel, case.variant] = {
                setting: speedup(found["none"], found[setting])
                for setting in get_args(Checks)
                if setting in found and setting != "none"
            }
    return prices
