"""Every kernel, a user's too: each variant at its best."""

from collections.abc import Callable, Iterator, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import rate
from portbench.analysis.summary import result_of
from portbench.analysis.workloads import Configuration, Field, Workload
from portbench.model.values import rate_unit, show_params
from portbench.report import formats
from portbench.report.content import Cell, Chart, Data, Dots, Figure, Finding, Grid, Item, Table
from portbench.report.evidence import (
    Evidence,
    count,
    curve_lines,
    over,
    ratio_finding,
    sample_case,
    titled,
)
from portbench.report.sections import memory
from portbench.report.sections.support import variants_of
from portbench.results.records import Case, Measurement
from portbench.results.row import Ratio

_MOST_DRAWN_WORKLOADS = 4  # of one kernel and kind; with more, one stands for all


def build(evidence: Evidence) -> Iterator[Item]:
    for number, kernel in enumerate(variants_of(evidence.platforms)):
        workloads = [workload for workload in evidence.workloads if workload.kernel == kernel]
        if not workloads:
            continue
        leading = evidence.leading(kernel)
        few = len(workloads) <= _MOST_DRAWN_WORKLOADS * len(leading)
        if kernel not in ("transpose", "stride"):  # which have findings and figures of their own
            for workload in workloads if few else leading:
                yield from _finding(workload)
        yield Figure(
            f"kernel-{number + 1}",
            kernel,
            "Each variant at its best, in the order of the steps from the baseline.",
            [*map(_steps, workloads if few else leading), *_size_sweeps(evidence, leading)],
            [Table(f"{w.title}: {w.kind}", list(_rows(w))) for w in workloads],
        )
        yield Data("best", [row for workload in workloads for row in _data(workload)])


def _share(platform: Platform, measurement: Measurement) -> float | None:
    is_bound = rate_unit(measurement.case.work) == "GB/s"
    memory = platform.memory
    if is_bound and memory and memory.ceiling_copy.case.cold == measurement.case.cold:
        return rate(measurement) / memory.ceiling
    return None


def _finding(workload: Workload) -> Iterator[Finding]:
    baseline = sample_case(workload).baseline
    winners = {platform: field.fastest_first[0] for platform, field in workload.largest.items()}
    names = listed((measurement.case.variant for measurement in winners.values()), "or")
    ratios = {p: over(workload.largest[p], m.case.variant, baseline) for p, m in winners.items()}
    shares = sorted(share for p, m in winners.items() if (share := _share(p, m)))
    reach = " to ".join(dict.fromkeys(f"{share:.0%}" for share in shares[:1] + shares[-1:]))
    ceiling = f" That is {reach} of the copy ceiling." if shares else ""
    if workload.sizes_differ:
        ceiling += " The sizes differ."
    if names == baseline or not any(isinstance(ratio, Ratio) for ratio in ratios.values()):
        rates = listed(f"{formats.rate(result_of(m))} on {p.label}" for p, m in winners.items())
        yield Finding(
            workload.kind, f"{workload.title}: the fastest ({names}) reaches {rates}.{ceiling}"
        )
    else:
        template = f"{workload.title}: the fastest ({names}) is {{}}.{ceiling}"
        yield from ratio_finding(workload.kind, template, ratios, baseline)


def _steps(workload: Workload) -> Chart:
    title, fields = f"{workload.title}: {workload.kind}", workload.largest
    baseline = sample_case(workload).baseline
    if all(_share(platform, field.fastest_first[0]) for platform, field in fields.items()):
        shares = {
            platform.label: {name: _share_cell(platform, field, name) for name in workload.variants}
            for platform, field in fields.items()
        }
        return Grid(title, "rate, % of the copy ceiling", shares)
    if all(field.best(baseline) for field in fields.values()) and len(workload.variants) > 1:
        ratios = {
            p.label: {v: over(field, v, baseline) for v in workload.variants if v != baseline}
            for p, field in fields.items()
        }
        return Dots(title, f"speed-up over {baseline}", ratios)
    shares = {
        platform.label: {name: _share_cell(None, field, name) for name in workload.variants}
        for platform, field in fields.items()
    }
    return Grid(title, "rate, % of the fastest on that adapter", shares)


def _share_cell(platform: Platform | None, field: Field, variant: str) -> Cell:
    if (best := field.best(variant)) is None:
        return Cell(None, field.absence(variant))
    share = (platform and _share(platform, best)) or rate(best) / rate(field.fastest_first[0])
    return Cell(share, f"{share:.0%}")


def _bests(workload: Workload) -> Iterator[tuple[Platform, Field, str, Measurement | None]]:
    for platform, fields in workload.fields.items():
        for field in fields:
            for variant in workload.variants:
                yield platform, field, variant, field.best(variant)


def _rows(workload: Workload) -> Iterator[dict[str, str]]:
    for platform, field, variant, best in _bests(workload):
        scaled = {n: value for n, value in field.case.sizes.items() if n not in workload.sizes}
        row = {"adapter": platform.label, "size": show_params(scaled)}
        if best is None:
            yield row | {"variant": variant, "rate": field.absence(variant)}
            continue
        result, gain = result_of(best), over(field, variant, field.case.baseline)
        yield row | {
            "variant": str(Configuration.of(best.case)),
            "rate": formats.rate(result),
            "95% interval of the time": formats.interval(result),
            "of copy": formats.share(_share(platform, best)),
            "speed-up": formats.ratio(gain) if isinstance(gain, Ratio) else "",
        }


def _data(workload: Workload) -> Iterator[dict[str, object]]:
    for platform, field, variant, best in _bests(workload):
        gain = over(field, variant, field.case.baseline)
        yield {
            "adapter": platform.label,
            "kind": workload.kind,
            "kernel": workload.kernel,
            "sizes": field.case.sizes,
            "checks": workload.checks,
            "cold": workload.cold,
            "variant": variant,
            "status": "ok" if best else field.absence(variant),
            "tuning": best and best.case.tuning,
            "rate": best and rate(best),
            "unit": rate_unit(field.case.work),
            "ceiling_share": best and _share(platform, best),
            "speedup": gain if isinstance(gain, Ratio) else None,
        }


def _size_sweeps(evidence: Evidence, leading: Sequence[Workload]) -> Iterator[Chart]:
    """Rate against the first size that was swept."""
    case = sample_case(leading[0])
    if case.kernel in ("transpose", *memory.KERNELS):
        return
    for name in (name for name in case.sizes if count(case.sizes, name)):
        if found := memory.sweeps(evidence, case.kernel, *_along(name)):
            for platform, curves in found.items():
                yield curve_lines(titled(platform), name, curves, x_format=formats.compact)
            return


def _along(name: str) -> tuple[Callable[[Case], int], Callable[[Case], str]]:
    return (
        lambda case: count(case.sizes, name, 1),
        lambda case: str((case.sizes | {name: 0}, case.work.unit)),
    )
