"""Charts of rates, which most sections draw."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import rate, rate_interval
from portbench.analysis.summary import grouped
from portbench.analysis.sweeps import Curve
from portbench.analysis.workloads import Contest, Workload
from portbench.model.values import rate_unit, show_params
from portbench.report import colours, formats, phrases
from portbench.report.charts import Bar, Bars, Dots, Estimate, Lines, Row, Series
from portbench.report.evidence import Evidence, count, is_quick, setting
from portbench.report.ranking import is_firm, leaders, over
from portbench.results.records import Measurement
from portbench.results.row import Ratio

_MAGNITUDES = {10**12: "trillion ", 10**9: "billion ", 10**6: "million ", 10**3: "thousand "}
_LEAST_SCALED = 3  # 1,200 billion, so that it reads beside another adapter's 900 billion

# A heading, the variants under it, and the tuning that they are held to.
BarGroup = tuple[str, Contest, Sequence[str], Mapping[str, int]]


class Scale:
    def __init__(self, measurements: Sequence[Measurement]) -> None:
        unit, top = rate_unit(measurements[0].case.work), max(map(rate, measurements))
        self.factor = next(
            (s for s in _MAGNITUDES if top >= _LEAST_SCALED * s and unit != "GB/s"), 1
        )
        self.unit = _MAGNITUDES.get(self.factor, "") + unit

    def of(self, measurement: Measurement) -> Estimate:
        bounds = rate_interval(measurement)
        scaled = bounds and (bounds[0] / self.factor, bounds[1] / self.factor)
        return Estimate(rate(measurement) / self.factor, scaled)


def caveat(platform: Platform) -> str:
    return "software: a CPU's speed" if platform.kind == "software" else ""


def heading(platform: Platform, *details: str) -> dict[str, Any]:
    """The title of a panel that is of one adapter."""
    quick = "--quick: not a ranking" if is_quick(platform) else ""
    subtitle = "; ".join(filter(None, [caveat(platform), quick, *details]))
    return {"title": platform.name, "subtitle": subtitle, "adapter": platform.name}


def copy_share(platform: Platform, measurement: Measurement) -> float | None:
    """Its rate over that of the adapter's best copy, if it is bound by memory."""
    memory, case = platform.memory, measurement.case
    if memory and rate_unit(case.work) == "GB/s" and memory.ceiling_copy.case.cold == case.cold:
        return rate(measurement) / memory.ceiling
    return None


def bar_groups(
    evidence: Evidence, workloads: Sequence[Workload]
) -> Iterator[tuple[Platform, list[BarGroup]]]:
    """For each adapter, a group for each workload that it ran."""
    largest = [(setting(workload), workload.largest) for workload in workloads]
    for platform in evidence.ranked:
        groups: list[BarGroup] = [
            (name, contests[platform], contests[platform].variants, {})
            for name, contests in largest
            if platform in contests
        ]
        if groups:
            yield platform, groups


def rate_bars(
    platform: Platform,
    groups: Sequence[BarGroup],
    *details: str,
    mark: tuple[str, float] | None = None,
) -> Bars:
    """A bar for each variant at its best. The groups have one unit, which a mark's rate is in."""
    fastest = [contest.fastest_first[0] for _, contest, _, _ in groups]
    scale = Scale(fastest)
    rows = []
    for group, contest, variants, tuning in groups:
        emphases = _emphases(platform, contest)
        for variant in variants:
            bar = _bar(platform, contest, variant, tuning, scale, emphases.get(variant))
            rows.append(Row(variant, bar, group))
    if platform.memory and copy_share(platform, fastest[0]):
        mark = "copy rate", platform.memory.ceiling
    mark = mark and (mark[0], mark[1] / scale.factor)
    return Bars(**heading(platform, *details), rows=rows, axis=scale.unit, mark=mark)


def _bar(
    platform: Platform,
    contest: Contest,
    variant: str,
    tuning: Mapping[str, int],
    scale: Scale,
    emphasis: int | None,
) -> Bar:
    if (best := contest.best(variant, **tuning)) is None:
        return Bar(None, contest.absence(variant, **tuning))
    gain = over(contest, variant, contest.baseline, **tuning)
    details = {
        "speed-up": formats.ratio(gain) if isinstance(gain, Ratio) else "",
        "share of the copy rate": formats.share(copy_share(platform, best)),
        "configuration": show_params(best.case.tuning),
        "sizes": show_params(contest.case.sizes),
    }
    if variant == contest.baseline:
        text = "1x"
    elif isinstance(gain, Ratio) and not contest.is_quick(platform):
        text = phrases.times(gain.value) if is_firm(gain) else "noisy"
    else:
        text = ""
    return Bar(scale.of(best), text, details, emphasis)


def _emphases(platform: Platform, contest: Contest) -> dict[str, int]:
    """The bit transpose's variants are in many figures, so they keep their own colours."""
    if contest.case.kernel == "transpose":
        return {}
    found = leaders(contest)
    leading = [] if found.too_noisy or contest.is_quick(platform) else found.variants
    emphases = dict.fromkeys(contest.variants, colours.OTHER)
    emphases |= dict.fromkeys(leading, colours.LEADER)
    return emphases | {contest.baseline: colours.BASELINE}


def rate_lines(
    platform: Platform,
    x_label: str,
    points: Mapping[str, Mapping[int, Measurement]],
    *details: str,
    ringed: Mapping[str, int | None] | None = None,
    **options: Any,
) -> Lines:
    """A line for each variant."""
    scale = Scale([measurement for line in points.values() for measurement in line.values()])
    series = [
        Series(variant, {x: scale.of(m) for x, m in line.items()}, (ringed or {}).get(variant))
        for variant, line in points.items()
    ]
    top = heading(platform, *details)
    return Lines(**top, x_label=x_label, y_label=scale.unit, series=series, **options)


def best_at_each(
    fastest_first: Sequence[Measurement], parameter: str, default: int = 0
) -> dict[int, Measurement]:
    """By the value of a tuning parameter, in rising order."""
    best = {count(m.case.tuning, parameter, default): m for m in reversed(fastest_first)}
    return {at: best[at] for at in sorted(best) if at}


def by_variant(curves: Iterable[Curve]) -> dict[str, dict[int, Measurement]]:
    return {curve.configuration.variant: curve.points for curve in curves}


def ratio_dots(
    title: str, axis: str, ratios: Mapping[Platform, Mapping[str, Ratio | str]]
) -> Iterator[Dots]:
    """A row for each adapter. Hardware and software share no panel."""
    for alike in grouped(ratios, lambda platform: platform.kind):
        rows = [Row(p.name, ratios[p], adapter=p.name) for p in alike]
        yield Dots(title=title, subtitle=caveat(alike[0]), axis=axis, rows=rows)
