"""All that the result files say, with the look-ups and phrases that sections share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import RANKED_KINDS, Kind, Platform, gather
from portbench.analysis.statistics import rate, rate_interval, speedup
from portbench.analysis.summary import grouped
from portbench.analysis.sweeps import Curve
from portbench.analysis.workloads import Field, Workload, find_workloads
from portbench.model.values import rate_unit
from portbench.report import formats
from portbench.report.content import Estimate, Finding, Lines, Series
from portbench.results.records import Case, Measurement
from portbench.results.result_set import ResultSet
from portbench.results.row import Ratio

_MOST_SPELT_OUT = 3
_MANY = 8
_MAGNITUDES = {10**12: "10¹² ", 10**9: "10⁹ ", 10**6: "10⁶ ", 10**3: "10³ "}


class Evidence:
    def __init__(self, result_set: ResultSet) -> None:
        self.result_set = result_set
        self.platforms = gather(result_set)
        self.workloads = find_workloads(self.platforms)

    @property
    def ranked(self) -> list[Platform]:
        """Those with a time. Vendors take turns, so that the first few panels show them all."""
        timed = {platform for workload in self.workloads for platform in workload.fields}
        found = [platform for platform in self.platforms if platform in timed]
        vendors = grouped(found, lambda platform: (platform.kind, platform.adapter.vendor))
        turns = {platform: turn for group in vendors for turn, platform in enumerate(group)}
        crowded = len(found) > _MANY
        return sorted(found, key=lambda p: (RANKED_KINDS.index(p.kind), crowded and turns[p]))

    def is_secondary(self, kind: Kind) -> bool:
        return kind == "software" and any(w.kind == "hardware" for w in self.workloads)

    def leading(
        self, kernel: str, wanted: Callable[[Case], bool] = lambda _: True
    ) -> list[Workload]:
        """For each kind of platform, the kernel's workload with the most evidence."""
        found = [w for w in self.workloads if w.kernel == kernel and wanted(sample_case(w))]
        return [
            max(
                alike, key=lambda w: (len(w.fields), sum(len(f.measurements) for f in fields_of(w)))
            )
            for alike in grouped(found, lambda workload: workload.kind)
        ]

    def fields(self, workloads: Iterable[Workload]) -> Iterator[tuple[Platform, Field]]:
        found = {p: field for workload in workloads for p, field in workload.largest.items()}
        return ((platform, found[platform]) for platform in self.ranked if platform in found)


def fields_of(workload: Workload) -> list[Field]:
    return list(workload.largest.values())


def sample_case(workload: Workload) -> Case:
    return fields_of(workload)[0].case


def count(values: Mapping[str, Any], name: str, default: int = 0) -> int:
    """A user's kernel may have a built-in's name, and other parameters or kinds of value."""
    value = values.get(name)
    return value if isinstance(value, int) and value > 0 else default


def titled(platform: Platform, detail: str = "") -> str:
    marked = platform.label + (", software" if platform.kind == "software" else "")
    return "\n".join(filter(None, [marked, detail]))


def over(field: Field, variant: str, baseline: str, **tuning: int) -> Ratio | str:
    """The best of one variant over the best of another, or why that is not known."""
    rival, base = field.best(variant, **tuning), field.best(baseline, **tuning)
    if rival is None:
        return field.absence(variant, **tuning)
    return speedup(rival, base) if base else "no baseline"


def rate_lines(
    title: str,
    x_label: str,
    series: Sequence[tuple[str, str, Mapping[int, Measurement]]],
    marks: Mapping[str, int | None] | None = None,
    **options: Any,
) -> Lines:
    """`series` are names, variants and points."""
    measurements = [measurement for _, _, points in series for measurement in points.values()]
    unit, top = rate_unit(measurements[0].case.work), max(map(rate, measurements))
    scale = next((s for s in _MAGNITUDES if top >= s and unit != "GB/s"), 1)

    def estimate(measurement: Measurement) -> Estimate:
        bounds = rate_interval(measurement)
        return Estimate(
            rate(measurement) / scale, bounds and (bounds[0] / scale, bounds[1] / scale)
        )

    scaled = [
        Series(
            name, variant, {x: estimate(m) for x, m in points.items()}, (marks or {}).get(variant)
        )
        for name, variant, points in series
    ]
    return Lines(title, x_label, f"rate, {_MAGNITUDES.get(scale, '')}{unit}", scaled, **options)


def curve_lines(title: str, x_label: str, curves: Sequence[Curve], **options: Any) -> Lines:
    series = [(str(c.configuration), c.configuration.variant, c.points) for c in curves]
    return rate_lines(title, x_label, series, **options)


def ratio_finding(
    kind: Kind, template: str, ratios: Mapping[Platform, Ratio | str], against: str = ""
) -> Iterator[Finding]:
    """Fills the template's {} with the ratios: each one if they are few, or else their range."""
    known = {p.label: ratio for p, ratio in ratios.items() if isinstance(ratio, Ratio)}
    if not known:
        return
    in_order = sorted(known, key=lambda label: known[label].value)
    shown = list(known) if len(known) <= _MOST_SPELT_OUT else [in_order[0], in_order[-1]]
    phrases = [
        f"{formats.ratio(known[label])} {against if label == shown[0] else ''} on {label}"
        for label in shown
    ]
    text = listed(phrases)
    if len(shown) < len(known):
        above = sum(
            ratio.interval is not None and ratio.interval[0] > 1 for ratio in known.values()
        )
        below = sum(
            ratio.interval is not None and ratio.interval[1] < 1 for ratio in known.values()
        )
        text = f"from {' to '.join(phrases)}"
        if len(known) not in (above, below):
            text += f" (clearly above 1 on {above} of {len(known)} adapters, and below on {below})"
    before, _, after = template.rpartition("{}")
    text = " ".join(f"{before}{text}{after}".split())
    if unsupported := [p.label for p, ratio in ratios.items() if ratio == "unsupported"]:
        text += f" It is unsupported on {listed(unsupported)}."
    yield Finding(kind, text, known)


def by_kind(values: Mapping[Platform, Any]) -> Iterator[tuple[Kind, dict[Platform, Any]]]:
    for platforms in grouped(values, lambda platform: platform.kind):
        yield platforms[0].kind, {platform: values[platform] for platform in platforms}


def each_or_range(values: Mapping[Platform, Estimate], show: Callable[[Estimate], str]) -> str:
    if len(alike := set(map(show, values.values()))) == 1:
        return f"{alike.pop()} on {listed(platform.label for platform in values)}"
    if len(values) <= _MOST_SPELT_OUT:
        return listed(f"{show(value)} on {platform.label}" for platform, value in values.items())
    low, *_, high = sorted(values, key=lambda platform: values[platform].value)
    return f"from {show(values[low])} on {low.label} to {show(values[high])} on {high.label}"
