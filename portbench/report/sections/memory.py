"""How size, stride, tiling and the cache move a kernel that is bound by memory."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import speedup
from portbench.analysis.sweeps import Curve, curves
from portbench.analysis.workloads import Contest
from portbench.report import formats, panels
from portbench.report.charts import Lines, Series
from portbench.report.content import Detail, Figure, Finding, Item, Part, part
from portbench.report.evidence import Evidence, count, sample_case
from portbench.report.phrases import named, say, span
from portbench.report.ranking import findings, over
from portbench.results.records import Case

KERNELS = ("copy", "stride", "laplacian")  # whose sweeps are drawn here
_MOST_NAMED = 4


def build(evidence: Evidence) -> Iterator[Part]:
    yield from part(
        "Memory",
        "How fast can each adapter move data?",
        [*_copies(evidence), *_strides(evidence), *_cliff(evidence), *_tiling(evidence)],
    )


def sweeps(
    evidence: Evidence, kernel: str, along: Callable[[Case], int], held: Callable[[Case], Hashable]
) -> dict[Platform, list[Curve]]:
    found = {p: curves(p.by_kernel.get(kernel, ()), along, held) for p in evidence.ranked}
    return {platform: each for platform, each in found.items() if each}


def _copies(evidence: Evidence) -> Iterator[Item]:
    rates = {p: memory.ceiling for p in evidence.ranked if (memory := p.memory)}
    if quoted := evidence.quotable_platforms(rates):
        figures = listed(
            f"{span((rates[p] for p in some), formats.significant)} GB/s on {named(some)}"
            for some in ([[p] for p in quoted] if len(quoted) <= _MOST_NAMED else [quoted])
        )
        yield Finding(quoted[0].kind, f"The copy rate is {figures}, counting reads and writes.")
    found = sweeps(evidence, "copy", lambda case: 4 * count(case.sizes, "n", 1), lambda _: None)
    if found:
        charts = [
            panels.rate_lines(
                p,
                "size of the array",
                panels.by_variant(each),
                _cache(p),
                x_format=formats.byte_size,
            )
            for p, each in found.items()
        ]
        yield Figure("Copies of growing size.", charts)
        yield Detail(
            "A small copy takes no longer than its launch. One that fits the cache can pass the "
            "copy rate, which is therefore taken at the largest size."
        )


def _cache(platform: Platform) -> str:
    held = platform.memory.cache_bytes if platform.memory and platform.kind == "hardware" else None
    return f"two arrays of {formats.byte_size(held // 2)} ran from the cache" if held else ""


def _strides(evidence: Evidence) -> Iterator[Part]:
    found = sweeps(
        evidence, "stride", lambda c: count(c.sizes, "stride", 1), lambda c: c.sizes.get("n")
    )
    charts = [
        panels.rate_lines(platform, "stride, in f32 elements", panels.by_variant(each), log_y=True)
        for platform, each in found.items()
    ]
    kept = {
        platform: speedup(points[max(points)], points[min(points)])
        for platform in evidence.quotable_platforms(found)
        if (points := found[platform][-1].points)
    }
    yield from part(
        "Stride",
        "What does it cost to skip elements?",
        [
            *findings({"the widest stride keeps {} the rate of the narrowest": kept}),
            Figure("Rates count the useful bytes only.", charts),
            "The memory system moves whole lines, however little of each is wanted.",
        ],
        detail=True,
    )


def _tiling(evidence: Evidence) -> Iterator[Part]:
    def order_of(case: Case) -> int:
        return count(case.sizes, "order")

    def of_order(order: int) -> Iterator[Item]:
        contests = evidence.contests(evidence.leading("laplacian", lambda c: order_of(c) == order))
        quoted = evidence.quotable(contests)
        yield from findings(
            {
                say(f"at order {order}, `tile-{axis}` is at best {{}} as fast as `untiled`"): {
                    platform: over(contest, f"tile-{axis}", "untiled")
                    for platform, contest in quoted.items()
                }
                for axis in "xyz"
            }
        )
        yield Figure(
            f"The Laplacian of order {order}, with each thread computing several points along "
            "one axis.",
            [chart for pair in contests.items() for chart in _by_factor(*pair)],
        )

    orders = {order_of(sample_case(w)) for w in evidence.workloads if w.kernel == "laplacian"}
    items = [item for order in sorted(orders) for item in of_order(order)]
    question = "How many points should a thread take?"
    yield from part("Tiling factors", question, items, detail=True)


def _by_factor(platform: Platform, contest: Contest) -> Iterator[Lines]:
    if (untiled := contest.best("untiled")) is None:
        return
    series = []
    for axis in "xyz":
        variant = f"tile-{axis}"
        timed = [each for each in contest.fastest_first if each.case.variant == variant]
        if best := panels.best_at_each(timed, f"t{axis}"):
            series.append(Series(variant, {x: speedup(each, untiled) for x, each in best.items()}))
    if series:
        axes: dict[str, Any] = {
            "x_label": "points for each thread",
            "y_label": "times the speed of untiled",
        }
        yield Lines(**panels.heading(platform) | axes, series=series)


def _plane_bytes(case: Case) -> int:
    element = 8 if case.sizes.get("dtype") == "f64" else 4
    return count(case.sizes, "nx", 1) * count(case.sizes, "ny", 1) * element


def _cliff(evidence: Evidence) -> Iterator[Part]:
    found = sweeps(
        evidence, "laplacian", _plane_bytes, lambda c: (c.sizes.get("dtype"), c.sizes.get("order"))
    )
    falls = {
        platform: speedup(curve.points[max(rates)], curve.points[max(rates, key=rates.__getitem__)])
        for platform in evidence.quotable_platforms(found)
        for curve in found[platform]
        if curve.configuration.variant == "untiled" and (rates := curve.rates)
    }
    charts = [
        panels.rate_lines(
            p, "size of an xy-plane", panels.by_variant(each), x_format=formats.byte_size
        )
        for p, each in found.items()
    ]
    yield from part(
        "Outgrowing the cache",
        "What happens to a stencil as its planes grow?",
        [
            *findings({say("`untiled` keeps {} its best rate at the largest planes"): falls}),
            Figure("The 7-point Laplacian.", charts),
            "It reads three planes at a time. Once they outgrow the cache, each is fetched again, "
            "unless the grid is walked in subdomains.",
        ],
        detail=True,
    )
