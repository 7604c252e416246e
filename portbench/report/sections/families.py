"""Every kernel, a user's too: each variant at its best."""

from collections.abc import Iterator, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.statistics import rate
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Workload
from portbench.model.values import rate_unit
from portbench.report import formats, panels, ranking
from portbench.report.charts import Bars, Lines
from portbench.report.content import Detail, Figure, Finding, Headline, Item, Part, Table, part
from portbench.report.evidence import (
    MOST_WORKLOADS,
    Evidence,
    count,
    declaration,
    sample_case,
    title,
)
from portbench.report.phrases import code, named, percent, span
from portbench.report.ranking import figure_of, firm, over
from portbench.report.sections import fused, memory, shapes
from portbench.report.sections.transpose import chained
from portbench.results.records import Case
from portbench.results.row import Ratio

_MOST_IN_MARKDOWN = 10  # kernels
# Beside many other kernels, the Markdown leaves out these, which add least.
_MINOR, _MOST_WITH_MINOR = ("copy", "gemv-f16"), 5


def build(evidence: Evidence) -> Iterator[Part]:
    apart = ("stride", "transpose" if chained(evidence) else "")  # these have sections of their own
    names = [kernel for kernel in evidence.timed_kernels if kernel not in apart]
    items: list[Item] = []
    for number, kernel in enumerate(names):
        is_first = number == 0 and not chained(evidence)
        found = _kernel(evidence, kernel, is_first)
        parts = part(kernel, "", found, detail=number >= _MOST_IN_MARKDOWN)
        is_minor = kernel in _MINOR and len(names) > _MOST_WITH_MINOR and not is_first
        items += map(Detail, parts) if is_minor else parts
        items += fused.build(evidence) if kernel == fused.KERNEL else ()
    items += shapes.build(evidence)
    if any(platform.memory for platform in evidence.ranked):
        items.insert(
            0,
            "Each bar is a variant at its best: grey for the baseline, and strong blue for the "
            "fastest. The copy rate is the speed at which the adapter copies memory. A kernel can "
            "pass it by mostly reading, or by fitting the cache.",
        )
    yield from part("Kernels", "Which variant of each is fastest?", items)


def picture(evidence: Evidence) -> Figure | None:
    """The report's first, if it has no chained transposes."""
    for kernel in evidence.timed_kernels:
        caption = f"{kernel}: each variant at its best, and its speed over the baseline's."
        charts = list(_bars(evidence, _shown(evidence, kernel))) or list(fused.bars(evidence))
        return Figure(caption, charts[:1], pinned=True)
    return None


def _shown(evidence: Evidence, kernel: str) -> list[Workload]:
    """Several steps of diffusion have a part of their own."""
    workloads = [
        workload
        for workload in evidence.workloads
        if workload.kernel == kernel and not fused.is_fused(sample_case(workload))
    ]
    few = all(len(same) <= MOST_WORKLOADS for same in grouped(workloads, lambda w: w.kind))
    return workloads if few else evidence.leading(kernel, lambda case: not fused.is_fused(case))


def _kernel(evidence: Evidence, kernel: str, is_first: bool) -> Iterator[Item]:
    if not (workloads := _shown(evidence, kernel)):
        return
    leading = [workload for workload in workloads if workload.kind == workloads[0].kind]
    findings = [finding for workload in leading for finding in _finding(evidence, workload)]
    if is_first and findings:
        yield Headline(findings[0].text)
    yield from findings
    declared = declaration(sample_case(workloads[0]))
    caption = (
        f"{declared.doc}."
        if declared
        else "Each variant's rate, and its speed over the baseline's."
    )
    yield Figure(caption, list(_bars(evidence, workloads)))
    yield Figure("The rate along the size that was swept.", list(_sweeps(evidence, workloads[0])))
    if declared:
        ran = evidence.variants[kernel]
        docs = {variant.name: variant.doc for variant in declared.variants if variant.name in ran}
        winners = [name for workload in leading for name in _winners(evidence, workload)]
        baseline = declared.variants[0].name
        ahead = [f"{code(n)} ({docs[n]})" for n in winners if n != baseline and docs.get(n)]
        if ahead and docs.get(baseline):
            yield Detail(f"The baseline is {code(baseline)} ({docs[baseline]}).")
            yield f"Ahead: {listed(ahead)}."
        rows = [{"variant": code(name), "method": doc} for name, doc in docs.items()]
        yield Table("What each variant does", rows, folded=True)


def _winners(evidence: Evidence, workload: Workload) -> list[str]:
    """Those that its finding names."""
    contests = evidence.quotable(workload.largest)
    ranked = ranking.rankable({p: ranking.leaders(x) for p, x in contests.items()}).values()
    return ranking.common_leaders(ranked) or [each.variants[0] for each in ranked]


def _finding(evidence: Evidence, workload: Workload) -> Iterator[Finding]:
    contests = evidence.quotable(workload.largest)
    if not contests:
        return
    leaders = {platform: ranking.leaders(contest) for platform, contest in contests.items()}
    noisy = [platform for platform, found in leaders.items() if found.too_noisy]
    if ranked := ranking.rankable(leaders):
        leaders, contests = ranked, {platform: contests[platform] for platform in ranked}
    if not ranked:
        names = listed(map(code, leaders[noisy[0]].variants))
        verdict = f"{names} are too noisy to rank on {named(noisy)}"
    elif len(workload.variants) == 1:
        verdict = f"only {code(workload.variants[0])} was timed, on {named(contests)}"
    elif common := ranking.common_leaders(leaders.values()):
        lead = "is fastest" if len(common) == 1 else "tie for fastest"
        verdict = f"{listed(map(code, common))} {lead} on {named(contests)}"
    else:
        alike = grouped(leaders, lambda platform: leaders[platform].variants[0])
        alike.sort(key=len, reverse=True)
        verdict = "the fastest is " + listed(
            f"{code(leaders[same[0]].variants[0])} on {named(same)}" for same in alike
        )
    baseline = sample_case(workload).baseline
    bests = {platform: contest.fastest_first[0] for platform, contest in contests.items()}
    gains = firm({p: over(contests[p], best.case.variant, baseline) for p, best in bests.items()})
    reach = []
    if len(gains) == len(contests) and any(
        best.case.variant != baseline for best in bests.values()
    ):
        reach.append(f"{figure_of(gains)} the speed of {code(baseline)}")
    if shares := [share for p, best in bests.items() if (share := panels.copy_share(p, best))]:
        reach.append(f"{span(shares, percent)} of the copy rate")
    at = f", at {' and '.join(reach)}" if reach and ranked else ""
    doubt = ranking.noise_note(noisy if ranked else [])
    ratios = {platform.label: gain for platform, gain in gains.items()}
    yield Finding(workload.kind, f"{title(workload)}: {verdict}{at}.{doubt}", ratios)


def _bars(evidence: Evidence, workloads: Sequence[Workload]) -> Iterator[Bars]:
    for platform, groups in panels.bar_groups(evidence, workloads):
        for same in grouped(groups, lambda group: group[1].case.work.unit):
            yield panels.rate_bars(platform, same)


def _sweeps(evidence: Evidence, workload: Workload) -> Iterator[Lines]:
    """Along the first size that was swept."""
    case = sample_case(workload)
    if case.kernel in memory.KERNELS:
        return
    for name in (name for name in case.sizes if count(case.sizes, name)):
        if found := _along(evidence, case.kernel, name):
            yield from found
            return


def _along(evidence: Evidence, kernel: str, size: str) -> list[Lines]:
    def held(case: Case) -> tuple[object, ...]:
        return frozenset((case.sizes | {size: 0}).items()), case.work.unit

    found = memory.sweeps(evidence, kernel, lambda case: count(case.sizes, size, 1), held)
    return [
        panels.rate_lines(platform, size, panels.by_variant(curves), x_format=formats.compact)
        for platform, curves in found.items()
    ]


def bests(evidence: Evidence) -> Iterator[dict[str, object]]:
    """For summary.json."""
    for workload in sorted(evidence.workloads, key=lambda w: (w.kernel != "transpose", w.kernel)):
        variants = workload.variants
        for platform, contests in workload.contests.items():
            for contest, variant in ((contest, name) for contest in contests for name in variants):
                best, gain = contest.best(variant), over(contest, variant, contest.case.baseline)
                yield {
                    "adapter": platform.label,
                    "kind": workload.kind,
                    "kernel": workload.kernel,
                    "sizes": contest.case.sizes,
                    "checks": workload.checks,
                    "cold": workload.cold,
                    "variant": variant,
                    "status": "ok" if best else contest.absence(variant),
                    "tuning": best and best.case.tuning,
                    "rate": best and rate(best),
                    "unit": rate_unit(contest.case.work),
                    "ceiling_share": best and panels.copy_share(platform, best),
                    "speedup": gain if isinstance(gain, Ratio) else None,
                }
