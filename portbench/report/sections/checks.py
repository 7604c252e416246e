"""The price of wgpu's runtime checks."""

from collections.abc import Iterator
from typing import get_args

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import speedup
from portbench.analysis.summary import grouped
from portbench.model.job import Checks
from portbench.report import formats
from portbench.report.content import Cell, Figure, Grid, Item
from portbench.report.evidence import Evidence, by_kind, ratio_finding, titled
from portbench.results.estimates import median_seconds
from portbench.results.records import RANKED_PURPOSES
from portbench.results.row import Ratio

_COSTLY = 0.5  # added time at which a cell is darkest


def build(evidence: Evidence) -> Iterator[Item]:
    prices = {platform: found for platform in evidence.ranked if (found := _prices(platform))}
    for kind, priced in by_kind(prices):
        for kernel in dict.fromkeys(name for found in priced.values() for name, _ in found):
            dearest: dict[Platform, Ratio | str] = {
                platform: max(costs, key=lambda cost: cost.value)
                for platform, found in priced.items()
                if (
                    costs := [c["all"] for (k, _), c in found.items() if k == kernel and "all" in c]
                )
            }
            template = f"With wgpu's checks on, the worst-hit variant of {kernel} takes {{}}."
            yield from ratio_finding(kind, template, dearest, "the time")
    yield Figure(
        "checks",
        "The price of checks",
        "With bounds, wgpu's index clamps stay on; with loops, its guard against endless loops; "
        "with all, both. The driver's robust buffer access stays on under every setting.",
        [
            Grid(
                titled(platform),
                "time over the time with checks=none",
                {"/".join(name): _price_cells(costs) for name, costs in found.items()},
                "loss",
            )
            for platform, found in prices.items()
        ],
    )


def _price_cells(costs: dict[str, Ratio]) -> dict[str, Cell]:
    return {
        setting: Cell((cost.value - 1) / _COSTLY, f"{cost.value:.2f}x", formats.ratio(cost, 3))
        for setting, cost in costs.items()
    }


def _prices(platform: Platform) -> dict[tuple[str, str], dict[str, Ratio]]:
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
