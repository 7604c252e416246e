"""The adapters, and what ran on each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform, is_right
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import absence
from portbench.model.values import show_params
from portbench.report.content import Cell, Data, Figure, Finding, Grid, Item, Table
from portbench.report.evidence import Evidence
from portbench.results.records import FAILURES, Measurement, toolchain

_NOT_RUN, _UNSUPPORTED, _RIGHT, _FAILED = range(4)
_LONGEST_REASON = 300


def build(evidence: Evidence) -> Iterator[Item]:
    platforms = evidence.platforms
    yield Table(
        "Drivers and subgroups", [_description(platform, evidence) for platform in platforms]
    )
    yield Data(
        "adapters", [{"label": p.label, "kind": p.kind, "adapter": p.adapter} for p in platforms]
    )
    for platform in platforms:
        if platform.adapter.subgroups.status == "broken":
            reason = platform.adapter.subgroups.reason
            yield Finding(None, f"Subgroups are broken on {platform.label}: {reason}.")
    yield from _failures(platforms)

    families = variants_of(platforms)
    cells = {
        (platform, kernel): {
            variant: _cell(
                [m for m in platform.by_kernel.get(kernel, ()) if m.case.variant == variant]
            )
            for variant in variants
        }
        for platform in platforms
        for kernel, variants in families.items()
    }
    overview = {
        platform.label: {
            kernel: _overall(list(cells[platform, kernel].values())) for kernel in families
        }
        for platform in platforms
    }
    yield Figure(
        "support",
        "What ran",
        "A variant is right if it was verified at least once and no case failed. It is "
        "unsupported if every configuration was skipped, for the reason below. Not run means "
        "that these files do not say, or that it was too large or too slow to try.",
        [Grid("All adapters", "variants that ran and were right", overview, "status")],
        [
            Grid(kernel, "cases", {p.label: cells[p, kernel] for p in platforms}).table()
            for kernel in families
        ],
    )
    yield Table("Why cases failed or were skipped", list(_reasons(platforms)), folded=True)


def variants_of(platforms: Sequence[Platform]) -> dict[str, list[str]]:
    """Each kernel's variants, the bit transpose first. Controls are no kernels."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for platform in platforms:
        for case in (measurement.case for measurement in platform.measurements):
            if case.purpose != "control":
                found[case.kernel][case.variant] = None
    return {name: list(found[name]) for name in sorted(found, key=lambda n: (n != "transpose", n))}


def _description(platform: Platform, evidence: Evidence) -> dict[str, str]:
    adapter, subgroups = platform.adapter, platform.adapter.subgroups
    headers = [evidence.result_set.headers[run] for run in sorted(platform.runs)]
    kinds = {"hardware": f"hardware, {adapter.type}", "software": "software"}
    other = "emulated" if adapter.software else "not WebGPU"
    other = f"translated software ({adapter.translation})" if adapter.translation else other
    return {
        "adapter": platform.label,
        "kind": kinds.get(platform.kind, other),
        "vendor": adapter.vendor,
        "subgroups, as measured": platform.lanes
        if subgroups.status == "ok"
        else f"{subgroups.status}: {adapter.error or subgroups.reason}".partition(". ")[0],
        "driver": toolchain(adapter),
        "switches": show_params(adapter.driver_switches),
        "timer": adapter.timer or "",
        "system": listed(f"{header.os}, wgpu {header.wgpu}" for header in headers),
        "measured": max(header.started for header in headers)[:10],
    }


def _cell(measurements: Sequence[Measurement]) -> Cell:
    right = sum(map(is_right, measurements))
    if failed := [measurement for measurement in measurements if measurement.status in FAILURES]:
        return Cell(
            _FAILED, absence(failed), f"{len(failed)} {absence(failed).upper()}, {right} right"
        )
    if right:
        return Cell(_RIGHT, f"{right} right")
    word = absence(measurements)
    return Cell(_UNSUPPORTED if word == "unsupported" else _NOT_RUN, word)


def _overall(cells: Sequence[Cell]) -> Cell:
    worst = max(cells, key=lambda cell: cell.shade or 0)
    right = sum(cell.shade == _RIGHT for cell in cells)
    return Cell(_RIGHT, f"{right}/{len(cells)}") if worst.shade == _RIGHT else worst


def _failures(platforms: Sequence[Platform]) -> Iterator[Finding]:
    failed = [(p, m) for p in platforms for m in p.measurements if m.status in FAILURES]
    verbs = {
        "wrong": "gave a wrong answer",
        "error": "failed to compile or run",
        "timeout": "timed out",
    }
    for alike in grouped(failed, lambda pair: pair[1].status):
        status = alike[0][1].status
        yield Finding(
            None,
            f"{len(alike)} of the cases {verbs.get(status, status)}, and so got no time: "
            f"{listed(f'{m.case.kernel}/{m.case.variant}' for _, m in alike)} "
            f"on {listed(platform.label for platform, _ in alike)}.",
        )


def _reasons(platforms: Sequence[Platform]) -> Iterator[dict[str, str]]:
    closed = [(p, m) for p in platforms for m in p.measurements if m.status != "ok"]
    closed.sort(key=lambda pair: pair[1].status == "skipped")

    def reason(measurement: Measurement) -> str:
        return (measurement.verdict.reason or "")[:_LONGEST_REASON] if measurement.verdict else ""

    for alike in grouped(
        closed, lambda pair: (pair[1].case.kernel, pair[1].status, reason(pair[1]))
    ):
        first = alike[0][1]
        yield {
            "kernel": first.case.kernel,
            "variants": ", ".join(
                dict.fromkeys(measurement.case.variant for _, measurement in alike)
            ),
            "status": first.status,
            "reason": reason(first),
            "cases": str(len(alike)),
            "such as": show_params(first.case.sizes | first.case.tuning)
            * (first.status in FAILURES),
            "on": ", ".join(dict.fromkeys(platform.label for platform, _ in alike)),
        }
