"""How size, stride, tiling and the cache move a kernel that is bound by memory."""

from collections.abc import Callable, Hashable, Iterator

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import rate_interval, speedup
from portbench.analysis.summary import grouped
from portbench.analysis.sweeps import Curve, curves
from portbench.analysis.workloads import Field
from portbench.model.values import show_params
from portbench.report import formats
from portbench.report.content import Figure, Finding, Item, Lines, Series
from portbench.report.evidence import (
    Evidence,
    by_kind,
    count,
    curve_lines,
    each_or_range,
    ratio_finding,
    sample_case,
    titled,
)
from portbench.results.records import Case
from portbench.results.row import Ratio

KERNELS = ("copy", "stride", "laplacian")  # whose sweeps are drawn here


def build(evidence: Evidence) -> Iterator[Item]:
    ceilings = {
        p: Ratio(p.memory.ceiling, rate_interval(p.memory.ceiling_copy))
        for p in evidence.ranked
        if p.memory
    }
    for kind, found in by_kind(ceilings):
        text = each_or_range(found, lambda rate: f"{formats.estimate(rate)} GB/s")
        yield Finding(kind, f"The copy ceiling is {text}.")

    sizes = sweeps(evidence, "copy", lambda case: 4 * count(case.sizes, "n", 1), lambda _: None)
    yield Figure(
        "bandwidth-size",
        "Bandwidth against size",
        "A small copy is all launch. One that fits the cache can pass the ceiling.",
        [
            curve_lines(
                titled(p, _cache(p)), "size of the array", found, x_format=formats.byte_size
            )
            for p, found in sizes.items()
        ],
    )
    strides = sweeps(
        evidence, "stride", lambda c: count(c.sizes, "stride", 1), lambda c: c.sizes.get("n")
    )
    yield Figure(
        "bandwidth-stride",
        "Bandwidth against stride",
        "Rates count the useful bytes only, and the memory system moves whole lines.",
        [
            curve_lines(titled(platform), "stride, in f32 elements", found, log_y=True)
            for platform, found in strides.items()
        ],
    )
    yield from _tiling(evidence)
    yield from _cliff(evidence)


def sweeps(
    evidence: Evidence, kernel: str, along: Callable[[Case], int], held: Callable[[Case], Hashable]
) -> dict[Platform, list[Curve]]:
    found = {p: curves(p.by_kernel.get(kernel, ()), along, held) for p in evidence.ranked}
    return {platform: each for platform, each in found.items() if each}


def _cache(platform: Platform) -> str:
    held = platform.memory.cache_bytes if platform.memory and platform.kind == "hardware" else None
    return f"two arrays of {formats.byte_size(held // 2)} ran from the cache" if held else ""


def _tiling(evidence: Evidence) -> Iterator[Figure]:
    laplacians = [workload for workload in evidence.workloads if workload.kernel == "laplacian"]
    by_order = grouped(laplacians, lambda workload: count(sample_case(workload).sizes, "order"))
    for order in sorted(count(sample_case(same[0]).sizes, "order") for same in by_order) or [0]:
        workloads = evidence.leading("laplacian", _of_order(order))
        yield Figure(
            f"tiling-{order}",
            "Tiling direction by factor" + (f", order {order}" if order else ""),
            "The Laplacian, with each thread computing several points along one axis.",
            [chart for pair in evidence.fields(workloads) for chart in _by_factor(*pair)],
        )


def _of_order(order: int) -> Callable[[Case], bool]:
    return lambda case: count(case.sizes, "order") == order


def _by_factor(platform: Platform, field: Field) -> Iterator[Lines]:
    if (untiled := field.best("untiled")) is None:
        return
    series = []
    for axis in "xyz":
        variant = f"tile-{axis}"
        best = {
            factor: measurement
            for measurement in reversed(field.fastest_first)
            if measurement.case.variant == variant
            and (factor := count(measurement.case.tuning, f"t{axis}"))
        }
        if best:
            points = {float(x): speedup(best[x], untiled) for x in sorted(best)}
            series.append(Series(variant, variant, points))
    if series:
        title = titled(platform, show_params(field.case.sizes))
        yield Lines(title, "points a thread", "speed over untiled, x", series)


def _plane_bytes(case: Case) -> int:
    element = 8 if case.sizes.get("dtype") == "f64" else 4
    return count(case.sizes, "nx", 1) * count(case.sizes, "ny", 1) * element


def _cliff(evidence: Evidence) -> Iterator[Item]:
    found = sweeps(
        evidence, "laplacian", _plane_bytes, lambda c: (c.sizes.get("dtype"), c.sizes.get("order"))
    )
    for kind, swept in by_kind(found):
        falls: dict[Platform, Ratio | str] = {
            platform: speedup(curve.points[max(rates)], curve.points[max(rates, key=rates.get)])
            for platform, each in swept.items()
            for curve in each
            if curve.configuration.variant == "untiled" and (rates := curve.rates)
        }
        yield from ratio_finding(
            kind, "At its largest planes, the untiled Laplacian keeps {}.", falls, "its best rate"
        )
    yield Figure(
        "cache-cliff",
        "The cache cliff",
        "A 7-point stencil reads three planes at a time. Once they outgrow the cache, each is "
        "fetched again, unless the grid is walked in subdomains.",
        [
            curve_lines(titled(platform), "size of an xy-plane", each, x_format=formats.byte_size)
            for platform, each in found.items()
        ],
    )
