"""Whether hybrid and ballot lose, why, and what a careless repeat loop would have shown."""

from collections.abc import Iterator, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import speedup
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Field, Workload
from portbench.model.values import show_params
from portbench.report.content import Dots, Estimate, Figure, Finding, Item, Lines, Series
from portbench.report.evidence import Evidence, by_kind, count, over, ratio_finding, titled
from portbench.report.sections.transpose import BASELINE, chained
from portbench.results.estimates import median_seconds, time_interval
from portbench.results.records import Measurement
from portbench.results.row import Ratio

_STAGES = 5
_FOLDED = 2  # times the chained rate, which is far more than leaving out the salt can give


def build(evidence: Evidence) -> Iterator[Item]:
    workloads = chained(evidence)
    yield (
        "A 32x32 transpose has five stages. An early outline of the 2020 study had hybrid behind "
        "threadgroup on discrete GPUs, and its data does not. Ballot needs 32 votes for each "
        "matrix, where shuffle needs five exchanges."
    )
    for workload in workloads:
        yield from _standings(workload)
    yield from _stages(list(evidence.fields(workloads)))
    yield from _branches(workloads)
    yield from _folding(evidence)


def _standings(workload: Workload) -> Iterator[Finding]:
    def ratios(variant: str, baseline: str) -> dict[Platform, Ratio | str]:
        return {p: over(f, variant, baseline, rows=1) for p, f in workload.largest.items()}

    for variant in ("hybrid", "ballot"):
        found = ratios(variant, BASELINE)
        bounds = [r.interval for r in found.values() if isinstance(r, Ratio)]
        if None in bounds:
            verdict = "has too little evidence for a verdict"
        elif all(interval and interval[0] > 1 for interval in bounds):
            verdict = "beats workgroup memory"
        elif all(interval and interval[1] < 1 for interval in bounds):
            verdict = "loses"
        else:
            verdict = "has no clear place"
        template = f"Classic {variant} {verdict}: it is {{}}."
        yield from ratio_finding(workload.kind, template, found, BASELINE)
    against_shuffle = ratios("hybrid", "shuffle")
    yield from ratio_finding(workload.kind, "Classic hybrid is {}.", against_shuffle, "shuffle")


def _milliseconds(measurement: Measurement) -> Estimate:
    bounds = time_interval(measurement)
    return Estimate(
        1e3 * median_seconds(measurement), bounds and (1e3 * bounds[0], 1e3 * bounds[1])
    )


def _stages(fields: Sequence[tuple[Platform, Field]]) -> Iterator[Item]:
    charts = []
    costs: dict[Platform, Ratio | str] = {}
    for platform, field in fields:
        split = [
            measurement
            for measurement in field.fastest_first
            if measurement.case.variant == "hybrid"
            and count(measurement.case.tuning, "split")
            and count(measurement.case.tuning, "rows") == 1
        ]
        alike = max(grouped(split, lambda m: m.case.tuning.get("workgroup")), key=len, default=[])
        if len({measurement.case.tuning["split"] for measurement in alike}) < 2:
            continue
        held = {"workgroup": count(alike[0].case.tuning, "workgroup"), "rows": 1}
        by_stages = {measurement.case.tuning["split"]: measurement for measurement in alike}
        points = {float(x): _milliseconds(by_stages[x]) for x in sorted(by_stages)}
        series = [Series("hybrid", "hybrid", points)]
        for stages, variant in ((0, "shuffle"), (_STAGES, BASELINE)):
            if end := field.best(variant, **held):
                series.append(Series(variant, variant, {stages: _milliseconds(end)}))
        costs[platform] = speedup(by_stages[min(by_stages)], by_stages[max(by_stages)])
        title = titled(
            platform, show_params({"matrices": count(field.case.sizes, "matrices")} | held)
        )
        charts.append(
            Lines(title, "stages through workgroup memory", "time, ms", series, log_x=False)
        )
    for kind, found in by_kind(costs):
        template = "With its most stages through workgroup memory, hybrid takes {}."
        yield from ratio_finding(kind, template, found, "the time with its fewest")
    yield Figure(
        "exchange-stages",
        "Time against stages through workgroup memory",
        "The other stages are shuffles. A narrow subgroup cannot shuffle the long distances.",
        charts,
    )


def _branches(workloads: Sequence[Workload]) -> Iterator[Item]:
    charts = []
    for workload in workloads:
        rows: dict[str, dict[str, Ratio | str]] = {}
        gains: dict[Platform, Ratio | str] = {}
        for platform, field in workload.largest.items():
            ballots = [m for m in field.fastest_first if m.case.variant == "ballot"]
            fewest = min(
                (count(measurement.case.tuning, "rows") for measurement in ballots), default=0
            )
            plain, branching = (field.best("ballot", rows=fewest, branch=b) for b in (0, 1))
            if plain and branching and (baseline := field.best(BASELINE, rows=fewest)):
                gains[platform] = speedup(plain, branching)
                rows[f"{platform.label} rows={fewest}"] = {
                    "with select": speedup(plain, baseline),
                    "with a branch": speedup(branching, baseline),
                }
        if rows:
            axis = "speed-up over threadgroup at those rows"
            charts.append(Dots(f"Ballot: {workload.kind}", axis, rows, "ballot"))
        yield from ratio_finding(
            workload.kind, "Without its branch, ballot is {}.", gains, "ballot with one"
        )
    yield Figure(
        "exchange-branches",
        "Ballot with and without branches",
        "After each vote, one lane keeps the result: in a branch, or by a select.",
        charts,
    )


def _controls(platform: Platform, variant: str) -> dict[str, Ratio]:
    def setting(measurement: Measurement) -> tuple[object, ...]:
        return measurement.case.key.without("kernel", "purpose")

    chains = {setting(m): m for m in platform.by_kernel.get("transpose", ()) if m.timed}
    return {
        f"checks={control.case.checks}": speedup(control, chains[setting(control)])
        for control in platform.by_kernel.get("transpose-foldable", ())
        if control.timed and control.case.variant == variant and setting(control) in chains
    }


def _folding(evidence: Evidence) -> Iterator[Item]:
    charts = []
    for variant in ("shuffle", "register"):
        found = {p: ratios for p in evidence.ranked if (ratios := _controls(p, variant))}
        for kind, rows in by_kind(found):
            labelled = {platform.label: row for platform, row in rows.items()}
            axis = "apparent speed-up over the chained loop"
            charts.append(Dots(f"Foldable {variant}: {kind}", axis, labelled, variant))
            highest = {p: max(row.values(), key=lambda r: r.value) for p, row in rows.items()}
            folded = [
                p.label for p, ratio in highest.items() if min(ratio.interval or [0]) > _FOLDED
            ]
            is_open = any(ratio.value > _FOLDED for ratio in highest.values())
            verdict = "is folded" if folded else "may be folded" if is_open else "shows no folding"
            verdict += f" on {listed(folded)}" if 0 < len(folded) < len(rows) else ""
            template = (
                f"A {variant} loop that restarts from its input {verdict}: at most, it seems {{}}."
            )
            yield from ratio_finding(kind, template, highest, "as fast")
    yield Figure(
        "exchange-folding",
        "A foldable repeat loop beside the chained one",
        "This control starts each repeat from the input, as the 2020 study's shuffle kernel does, "
        "so a compiler may do the work once. It is in no ranking.",
        charts,
    )
