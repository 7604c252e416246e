"""Why the bit transpose's variants differ: rows, stages, workgroups, threads and folding."""

from collections.abc import Iterator
from typing import Any

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import rate, speedup
from portbench.analysis.summary import grouped
from portbench.analysis.sweeps import KNEE_SHARE, curves, knee
from portbench.analysis.workloads import Contest
from portbench.model.kernel import ceil_div
from portbench.report import formats, panels
from portbench.report.charts import Dots, Estimate, Lines, Series
from portbench.report.content import Figure, Finding, Item, Part, part
from portbench.report.evidence import Contests, Evidence, count
from portbench.report.phrases import code, named, say, span
from portbench.report.ranking import figure_of, findings, firm
from portbench.report.sections import transpose
from portbench.report.sections.transpose import BASELINE, CLASSIC
from portbench.results.estimates import median_seconds, time_interval
from portbench.results.records import Case, Measurement
from portbench.results.row import Ratio

_STAGES = 5
_ALL_ROWS = 32  # in a lane of `register`, which has no parameter for them
_FOLDED = 2  # times the chained rate, which is far more than leaving out the salt can give


def build(evidence: Evidence) -> Iterator[Part]:
    contests = evidence.contests(transpose.chained(evidence))
    yield from part(
        "The bit transpose",
        "Which way of trading rows is fastest, and why?",
        [
            *transpose.answer(evidence),
            *_rows(contests),
            *transpose.streaming(evidence),
            *_branches(evidence, contests),
            *transpose.small_blocks(evidence),
            *_workgroups(evidence, contests),
            *_threads(evidence),
            *_folding(evidence),
        ],
    )


def _rows_of(case: Case) -> int:
    return count(case.tuning, "rows", _ALL_ROWS)


def _by_variant(contest: Contest) -> dict[str, list[Measurement]]:
    found = {v: [m for m in contest.fastest_first if m.case.variant == v] for v in contest.variants}
    return {variant: timed for variant, timed in found.items() if timed}


def _rows(contests: Contests) -> Iterator[Item]:
    charts = []
    for platform, contest in contests.items():
        lines = {
            name: panels.best_at_each(timed, "rows", _ALL_ROWS)
            for name, timed in _by_variant(contest).items()
        }
        charts.append(panels.rate_lines(platform, "rows in each lane", lines))
    if charts:
        yield Figure(
            "Chained transposes, which time the exchange and not the memory. Each point has its "
            "best workgroup size.",
            charts,
        )
        yield say(
            "A 32x32 transpose swaps blocks in five stages. Each doubling of the rows in a lane "
            "moves one stage into that lane's registers, where it needs no exchange. So the more "
            "rows, the less the kind of exchange matters, and at 32 rows none is left."
        )


def _milliseconds(measurement: Measurement) -> Estimate:
    bounds = time_interval(measurement)
    scaled = bounds and (1e3 * bounds[0], 1e3 * bounds[1])
    return Estimate(1e3 * median_seconds(measurement), scaled)


def stages(contests: Contests) -> Figure:
    charts = []
    for platform, contest in contests.items():
        split = [
            measurement
            for measurement in _by_variant(contest).get("hybrid", ())
            if count(measurement.case.tuning, "split") and _rows_of(measurement.case) == 1
        ]
        alike = max(grouped(split, lambda m: m.case.tuning.get("workgroup")), key=len, default=[])
        by_stages = panels.best_at_each(alike, "split")
        if len(by_stages) < 2:
            continue
        series = [Series("hybrid", {x: _milliseconds(m) for x, m in by_stages.items()})]
        for stages, variant in ((0, "shuffle"), (_STAGES, BASELINE)):
            workgroup = count(alike[0].case.tuning, "workgroup")
            if end := contest.best(variant, workgroup=workgroup, **CLASSIC):
                series.append(Series(variant, {stages: _milliseconds(end)}))
        axes: dict[str, Any] = {"x_label": "stages through workgroup memory", "y_label": "ms"}
        charts.append(Lines(**panels.heading(platform) | axes, series=series, log_x=False))
    return Figure("The time of the classic kernels. The other stages are shuffles.", charts)


def _branches(evidence: Evidence, contests: Contests) -> Iterator[Part]:
    gains: dict[Platform, Ratio] = {}
    for platform, contest in contests.items():
        fewest = min((_rows_of(m.case) for m in _by_variant(contest).get("ballot", ())), default=0)
        selecting, branching = (contest.best("ballot", rows=fewest, branch=b) for b in (0, 1))
        if selecting and branching:
            gains[platform] = speedup(selecting, branching)
    quoted = {platform: gains[platform] for platform in evidence.quotable_platforms(gains)}
    rows = {platform: {"without a branch": gain} for platform, gain in gains.items()}
    yield from part(
        "Branches in ballot",
        "Is ballot slow because it branches?",
        [
            *findings({say("`ballot` without its branch is {} as fast as with it"): quoted}),
            Figure(
                "After each vote one lane keeps the result: in a branch, or by a select.",
                list(panels.ratio_dots("Ballot with a select", "speed over the branch's", rows)),
            ),
        ],
        detail=True,
    )


def _by_workgroup(contest: Contest) -> dict[str, dict[int, Measurement]]:
    lines = {}
    for variant, timed in _by_variant(contest).items():
        fewest = min(_rows_of(measurement.case) for measurement in timed)
        alike = [measurement for measurement in timed if _rows_of(measurement.case) == fewest]
        lines[variant] = panels.best_at_each(alike, "workgroup")
    return {variant: points for variant, points in lines.items() if len(points) > 1}


def _workgroups(evidence: Evidence, contests: Contests) -> Iterator[Part]:
    lines = {platform: found for platform, f in contests.items() if (found := _by_workgroup(f))}
    spreads = {
        f"the worst size leaves {code(variant)} {{}} the speed of its best": {
            platform: speedup(min(points.values(), key=rate), max(points.values(), key=rate))
            for platform in evidence.quotable(contests)
            if (points := lines.get(platform, {}).get(variant))
        }
        for variant in (BASELINE, "shuffle", "register")
    }
    figure = Figure(
        "Each variant has the fewest rows in a lane that it can run with.",
        [
            panels.rate_lines(p, "threads in a workgroup", each, log_y=True)
            for p, each in lines.items()
        ],
    )
    question = "Does the workgroup's size matter?"
    yield from part("Workgroup size", question, [*findings(spreads), figure], detail=True)


def _dispatched(case: Case) -> int:
    workgroup = count(case.tuning, "workgroup", 1)
    return ceil_div(32 * count(case.sizes, "matrices", 1), _rows_of(case) * workgroup) * workgroup


def _threads(evidence: Evidence) -> Iterator[Part]:
    charts, enough = [], {}
    for platform in evidence.ranked:
        cases = platform.by_kernel.get("transpose", ())
        repeating = [m for m in cases if count(m.case.sizes, "repeats") > 1]
        found = curves(repeating, _dispatched, lambda c: (c.sizes["repeats"], c.sizes.get("block")))
        if found:
            rings = {curve.configuration.variant: knee(curve.rates) for curve in found}
            lines = panels.by_variant(found)
            charts.append(
                panels.rate_lines(
                    platform, "threads", lines, ringed=rings, log_y=True, x_format=formats.compact
                )
            )
            if at := rings.get(BASELINE):
                enough[platform] = at
    items: list[Item] = []
    if quoted := evidence.quotable_platforms(enough):
        text = say(
            "To reach {share:.0%} of its peak, `threadgroup` takes {threads} threads on {where}.",
            share=KNEE_SHARE,
            threads=span((enough[platform] for platform in quoted), "{:,.0f}".format),
            where=named(quoted),
        )
        items.append(Finding(quoted[0].kind, text))
    caption = (
        f"A ring marks the fewest threads that reach {KNEE_SHARE:.0%} of the peak. A curve has "
        "none if the sweep misses its rise or its plateau."
    )
    items.append(Figure(caption, charts))
    yield from part("Threads", "How many threads fill the device?", items, detail=True)


def _controls(platform: Platform, variant: str) -> dict[str, Ratio]:
    def setting(measurement: Measurement) -> tuple[object, ...]:
        return measurement.case.key.without("kernel", "purpose")

    chains = {setting(m): m for m in platform.by_kernel.get("transpose", ()) if m.timed}
    return {
        f"checks={control.case.checks}": speedup(control, chains[setting(control)])
        for control in platform.by_kernel.get("transpose-foldable", ())
        if control.timed and control.case.variant == variant and setting(control) in chains
    }


def _folding(evidence: Evidence) -> Iterator[Part]:
    charts: list[Dots] = []
    items: list[Item] = []
    for variant in ("shuffle", "register"):
        found = {p: ratios for p in evidence.ranked if (ratios := _controls(p, variant))}
        charts += panels.ratio_dots(variant, "apparent speed-up over the chained loop", found)
        quoted = evidence.quotable_platforms(found)
        highest = firm({p: max(found[p].values(), key=lambda r: r.value) for p in quoted})
        folded = {p: r for p, r in highest.items() if min(r.interval or [0]) > _FOLDED}
        if folded:
            text = f"is folded on {named(folded)}, and seems {figure_of(folded)} as fast"
        elif highest and all(ratio.value <= _FOLDED for ratio in highest.values()):
            text = f"shows no folding on {named(highest)}"
        else:
            continue
        items.append(Finding(quoted[0].kind, f"Such a {code(variant)} loop {text}."))
    yield from part(
        "Folded loops",
        "What if each repeat starts again from the input?",
        [
            *items,
            Figure("This control is in no ranking.", charts),
            "A compiler may then do the work once. The 2020 study's shuffle kernel has such a "
            "loop. Everywhere else in this report, each repeat depends on the one before.",
        ],
        detail=True,
    )
