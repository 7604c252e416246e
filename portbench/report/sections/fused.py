"""Several steps of diffusion in one dispatch. Their rate is in updates, and never in bytes."""

from collections.abc import Iterator

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import rate, time_ratio
from portbench.analysis.workloads import Contest, Workload
from portbench.model.resources import element_bytes
from portbench.report import panels
from portbench.report.charts import Bars
from portbench.report.content import Figure, Finding, Headline, Item, Part, part
from portbench.report.evidence import Evidence, count, declaration, sample_case
from portbench.report.phrases import code, named, say, span
from portbench.report.ranking import Ratios, findings, firm, over
from portbench.results.records import Case, Measurement
from portbench.results.row import Ratio

KERNEL = "diffusion"

_BY_SHUFFLES, _THROUGH_MEMORY = _FUSED = "fused-shuffle", "fused-memory"
_ARRAYS = 3  # that a single step moves


def is_fused(case: Case) -> bool:
    return case.kernel == KERNEL and count(case.sizes, "steps") > 1 and bool(declaration(case))


def build(evidence: Evidence) -> Iterator[Part]:
    if not (workloads := evidence.leading(KERNEL, is_fused)):
        return
    found = list(_findings(evidence, workloads[0]))
    is_all = evidence.timed_kernels == [KERNEL] and all(
        is_fused(sample_case(workload)) for workload in evidence.workloads
    )
    items: list[Item] = [
        Headline(found[0].text) if found and is_all else "",
        *found,
        Figure(
            "An update takes one point through one step. It is no measure of bandwidth, since "
            "fused steps keep their points on the chip.",
            list(bars(evidence)),
        ),
    ]
    yield from part("Fused diffusion", "What do several steps in one dispatch gain?", items)


def bars(evidence: Evidence) -> Iterator[Bars]:
    workloads = [w for w in evidence.workloads if is_fused(sample_case(w))]
    for platform, groups in panels.bar_groups(evidence, workloads):
        limits = {_single_step_limit(platform, contest.case) for _, contest, *_ in groups}
        limit = limits.pop() if len(limits) == 1 else None
        mark = ("limit of single steps", limit) if limit else None
        yield panels.rate_bars(platform, list(map(_against_the_best_apart, groups)), mark=mark)


def _against_the_best_apart(group: panels.BarGroup) -> panels.BarGroup:
    """A study runs the kernel's baseline untuned here, which would flatter the fused variants."""
    name, contest, variants, tuning = group
    if (apart := _fastest(contest, False)) is None:
        return group
    shown = [apart.case.variant, *(each for each in variants if each in _FUSED)]
    return name, Contest(contest.measurements, baseline=shown[0]), shown, tuning


def _single_step_limit(platform: Platform, case: Case) -> float | None:
    """The updates a second of steps that each move their arrays at the copy rate."""
    memory, dtype = platform.memory, case.sizes.get("dtype")
    if not memory or memory.ceiling_copy.case.cold != case.cold or dtype not in ("f32", "f64"):
        return None
    return 1e9 * memory.ceiling / (_ARRAYS * element_bytes(str(dtype)))


def _fastest(contest: Contest, fused: bool) -> Measurement | None:
    return next((m for m in contest.fastest_first if (m.case.variant in _FUSED) == fused), None)


def _gain(evidence: Evidence, platform: Platform, contest: Contest) -> Ratio | None:
    """Over the best dispatch for each step. A study tries most of those only for a single step."""
    if (together := _fastest(contest, True)) is None:
        return None
    gains = [time_ratio(apart, together)] if (apart := _fastest(contest, False)) else []
    steps = count(contest.case.sizes, "steps")
    wanted = KERNEL, contest.case.sizes | {"steps": 1}, contest.case.checks, contest.case.cold
    for workload in evidence.advisable:
        for single in workload.contests.get(platform, ()):
            case = single.case
            if (case.kernel, case.sizes, case.checks, case.cold) == wanted:
                once = time_ratio(single.fastest_first[0], together)
                bounds = once.interval and (steps * once.interval[0], steps * once.interval[1])
                gains.append(Ratio(steps * once.value, bounds))
    return min(gains, key=lambda gain: gain.value, default=None)


def _findings(evidence: Evidence, workload: Workload) -> Iterator[Finding]:
    contests = evidence.quotable(evidence.contests([workload]))
    gains: Ratios = {
        platform: gain
        for platform, contest in contests.items()
        if (gain := _gain(evidence, platform, contest))
    }
    steps = count(workload.sizes, "steps")
    if gains and not firm(gains):
        yield Finding(
            workload.kind, f"On {named(gains)} what fused steps gain is too noisy to tell."
        )
    yield from findings(
        {
            f"{steps} fused steps are {{}} as fast as the best {steps} single ones": gains,
            f"{code(_BY_SHUFFLES)} is {{}} as fast as {code(_THROUGH_MEMORY)}": {
                platform: over(contest, _BY_SHUFFLES, _THROUGH_MEMORY)
                for platform, contest in contests.items()
            },
        }
    )
    shares = [
        rate(best) / limit
        for platform, contest in contests.items()
        if (best := _fastest(contest, True)) and (limit := _single_step_limit(platform, best.case))
    ]
    if shares and min(shares) > 1:
        text = say("To keep up, single steps would need {share} the copy rate.", share=span(shares))
        yield Finding(workload.kind, text)
