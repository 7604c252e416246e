"""The bit transpose: who wins, by how much, and under which conditions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import geometric_mean

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import rate, speedup
from portbench.analysis.summary import grouped
from portbench.analysis.sweeps import KNEE_SHARE, curves, knee
from portbench.analysis.workloads import Field, Workload
from portbench.model.kernel import ceil_div
from portbench.model.values import show_params
from portbench.report import formats
from portbench.report.content import Dots, Figure, Finding, Item, Lines
from portbench.report.evidence import (
    Evidence,
    by_kind,
    count,
    curve_lines,
    each_or_range,
    over,
    rate_lines,
    ratio_finding,
    titled,
)
from portbench.results.records import Case, Measurement
from portbench.results.row import Ratio

BASELINE = "threadgroup"
AXIS = "speed-up over tuned threadgroup"

_BANDWIDTH_BOUND = 0.9  # of the copy ceiling
_GROUPINGS: tuple[Callable[[Platform], str], ...] = (
    lambda platform: f"vendor: {platform.adapter.vendor}",
    lambda platform: f"API: {platform.api}",
    lambda platform: platform.lanes,
)

Speedups = dict[Platform, dict[str, Ratio | str]]


def chained(evidence: Evidence, block: int = 32) -> list[Workload]:
    return evidence.leading(
        "transpose", lambda c: count(c.sizes, "repeats") > 1 and count(c.sizes, "block") == block
    )


def speedups(workload: Workload, **tuning: int) -> Speedups:
    rivals = [
        variant
        for variant in workload.variants
        if variant != BASELINE and not (tuning and variant == "register")
    ]
    return {
        platform: {variant: over(field, variant, BASELINE, **tuning) for variant in rivals}
        for platform, field in workload.largest.items()
        if rivals
    }


def of_variant(found: Speedups, variant: str) -> dict[Platform, Ratio | str]:
    return {platform: row[variant] for platform, row in found.items() if variant in row}


def by_label(found: Speedups) -> dict[str, dict[str, Ratio | str]]:
    return {platform.label: row for platform, row in found.items()}


def build(evidence: Evidence) -> Iterator[Item]:
    workloads = chained(evidence)
    yield (
        "Lanes trade the rows of a 32x32 bit matrix through workgroup memory (threadgroup), by "
        "subgroup shuffles, by both (hybrid) or by ballots; in register, one lane holds it all. "
        "The classic kernels hold one row a lane. Chained transposes repeat inside the kernel, "
        "and so time the exchange and not the memory."
    )
    classic = [(workload, speedups(workload, rows=1)) for workload in workloads]
    best = [(workload, speedups(workload)) for workload in workloads]
    for (workload, one_row), (_, tuned) in zip(classic, best, strict=True):
        yield from ratio_finding(
            workload.kind,
            "In the classic bit transpose, with one row a lane, shuffle is {}.",
            of_variant(one_row, "shuffle"),
            BASELINE,
        )
        yield from ratio_finding(
            workload.kind,
            "With each at its best, shuffle is {}.",
            of_variant(tuned, "shuffle"),
            BASELINE,
        )
        yield from _winners(workload)
    yield from _streaming(evidence)

    for name, title, found in (
        ("classic", "one row a lane", classic),
        ("best", "at its best", best),
    ):
        yield Figure(
            f"transpose-{name}",
            f"Speed-up, each variant {'with ' * (name == 'classic')}{title}",
            "Chained 32x32 transposes. The baseline has the same freedom to tune. A bar is a 95% "
            "interval; for a group of (n) adapters it is their range, around the geometric mean.",
            [chart for workload, rows in found if rows for chart in _panels(workload, rows, title)],
        )
    fields = list(evidence.fields(workloads))
    yield Figure(
        "transpose-rows",
        "Rate against rows a lane",
        "More rows a lane leave fewer exchanges between lanes. A point is the best workgroup.",
        [chart for platform, field in fields for chart in _by_rows(platform, field)],
    )
    yield Figure(
        "transpose-workgroup",
        "Rate against workgroup size",
        "Each variant has the fewest rows a lane that it can run with.",
        [chart for platform, field in fields for chart in _by_workgroup(platform, field)],
    )
    yield from _threads(evidence)
    yield from _blocks(evidence, workloads)


def _winners(workload: Workload) -> Iterator[Finding]:
    def leaders(field: Field) -> str:
        first, *others = sorted(
            (timed[0] for _, timed in _by_variant(field)), key=rate, reverse=True
        )
        tied = [other for other in others if min(speedup(first, other).interval or [0]) <= 1]
        return listed((measurement.case.variant for measurement in [first, *tied]), "or")

    winners = {platform: leaders(field) for platform, field in workload.largest.items()}
    phrases = [
        f"{winners[same[0]]} on {listed(platform.label for platform in same)}"
        for same in grouped(winners, winners.__getitem__)
    ]
    if len(workload.variants) > 1:
        yield Finding(workload.kind, f"The fastest chained variant is {'; '.join(phrases)}.")


def _streaming(evidence: Evidence) -> Iterator[Finding]:
    def streams(case: Case) -> bool:
        return count(case.sizes, "repeats") == 1 and count(case.sizes, "block") == 32

    for workload in evidence.leading("transpose", streams):
        bound = []
        for platform, field in workload.largest.items():
            pair = [best for name in ("shuffle", BASELINE) if (best := field.best(name))]
            floor = _BANDWIDTH_BOUND * platform.memory.ceiling if platform.memory else None
            if floor and len(pair) == 2 and min(map(rate, pair)) >= floor:
                bound.append(platform.label)
        verdict = (
            f" On {listed(bound)}, both are bandwidth-bound: over {_BANDWIDTH_BOUND:.0%} of a copy."
            if bound
            else ""
        )
        for finding in ratio_finding(
            workload.kind,
            "Streaming from memory, shuffle is {}.",
            of_variant(speedups(workload), "shuffle"),
            BASELINE,
        ):
            yield Finding(finding.kind, finding.text + verdict, finding.ratios)


def _panels(workload: Workload, found: Speedups, title: str) -> Iterator[Dots]:
    yield Dots(f"By adapter: {workload.kind}, {title}", AXIS, by_label(found))
    if len(found) > 1:
        rows = {
            f"{key(group[0])} ({len(group)})": _pooled([found[p] for p in group])
            for key in _GROUPINGS
            for group in grouped(found, key)
        }
        yield Dots(f"By vendor, API and subgroup size: {workload.kind}, {title}", AXIS, rows)


def _pooled(rows: Sequence[Mapping[str, Ratio | str]]) -> dict[str, Ratio | str]:
    pooled = dict(rows[0])
    for variant in pooled:
        known = [ratio for row in rows if isinstance(ratio := row[variant], Ratio)]
        values = [ratio.value for ratio in known]
        if len(known) > 1:
            pooled[variant] = Ratio(geometric_mean(values), (min(values), max(values)))
        elif known:
            pooled[variant] = known[0]
    return pooled


def _rows(case: Case) -> int:
    return count(case.tuning, "rows", 32)  # `register` has no such parameter


def _best_at_each(
    measurements: Sequence[Measurement], x: Callable[[Case], int]
) -> dict[int, Measurement]:
    """The measurements come fastest first."""
    best = {x(measurement.case): measurement for measurement in reversed(measurements)}
    return {at: best[at] for at in sorted(best) if at}


def _by_variant(field: Field) -> Iterator[tuple[str, list[Measurement]]]:
    for variant in field.variants:
        if timed := [
            measurement
            for measurement in field.fastest_first
            if measurement.case.variant == variant
        ]:
            yield variant, timed


def _by_rows(platform: Platform, field: Field) -> Iterator[Lines]:
    series = [(name, name, _best_at_each(timed, _rows)) for name, timed in _by_variant(field)]
    if any(len(points) > 1 for _, _, points in series):
        yield rate_lines(titled(platform, show_params(field.case.sizes)), "rows a lane", series)


def _by_workgroup(platform: Platform, field: Field) -> Iterator[Lines]:
    series = []
    for variant, timed in _by_variant(field):
        fewest = min(_rows(measurement.case) for measurement in timed)
        level = [measurement for measurement in timed if _rows(measurement.case) == fewest]
        points = _best_at_each(level, lambda case: count(case.tuning, "workgroup"))
        if len(points) > 1:
            series.append((f"{variant} rows={fewest}", variant, points))
    if series:
        title = titled(platform, show_params(field.case.sizes))
        yield rate_lines(title, "threads in a workgroup", series, log_y=True)


def _dispatched(case: Case) -> int:
    workgroup = count(case.tuning, "workgroup", 1)
    return ceil_div(32 * count(case.sizes, "matrices", 1), _rows(case) * workgroup) * workgroup


def _threads(evidence: Evidence) -> Iterator[Item]:
    charts, knees = [], {}
    for platform in evidence.ranked:
        repeating = [
            measurement
            for measurement in platform.by_kernel.get("transpose", ())
            if count(measurement.case.sizes, "repeats") > 1
        ]
        found = curves(repeating, _dispatched, lambda c: (c.sizes["repeats"], c.sizes.get("block")))
        if found:
            marks = {curve.configuration.variant: knee(curve.rates) for curve in found}
            options = {"log_y": True, "x_format": formats.compact, "marks": marks}
            charts.append(curve_lines(titled(platform), "threads dispatched", found, **options))
            if at := marks.get(BASELINE):
                knees[platform] = Ratio(at, None)
    for kind, found_knees in by_kind(knees):
        text = each_or_range(found_knees, lambda at: f"{at.value:,} threads")
        yield Finding(kind, f"To reach {KNEE_SHARE:.0%} of its peak, threadgroup takes {text}.")
    yield Figure(
        "transpose-threads",
        "Rate against threads dispatched",
        f"A ring marks the knee: the fewest threads that reach {KNEE_SHARE:.0%} of the peak, which "
        "shows how much parallelism the device has. A curve has none if the sweep misses its rise "
        "or its plateau.",
        charts,
    )


def _blocks(evidence: Evidence, large: Sequence[Workload]) -> Iterator[Item]:
    charts = []
    for small in chained(evidence, block=8):
        blocks = [*((32, other) for other in large if other.kind == small.kind), (8, small)]
        classic = of_variant(speedups(small, rows=1), "shuffle")
        yield from ratio_finding(
            small.kind, "On 8x8 blocks, the classic shuffle is {}.", classic, BASELINE
        )
        for title, tuning in (("one row a lane", {"rows": 1}), ("at its best", {})):
            rows: dict[str, dict[str, Ratio | str]] = {}
            for block, workload in blocks:
                for platform, ratio in of_variant(speedups(workload, **tuning), "shuffle").items():
                    rows.setdefault(platform.label, {})[f"{block}x{block}"] = ratio
            if rows:
                charts.append(Dots(f"Shuffle: {small.kind}, {title}", AXIS, rows, "shuffle"))
    yield Figure(
        "transpose-blocks",
        "8x8 against 32x32",
        "Sixteen 8x8 blocks take three stages in place of five, and need only 8 lanes.",
        charts,
    )
