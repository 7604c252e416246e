"""How well one variant, or one configuration, travels between adapters and APIs."""

from collections.abc import Iterator, Mapping, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.analysis.portability import pennycook, transfers, variant_efficiencies
from portbench.analysis.statistics import rate, speedup
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Workload
from portbench.report import formats
from portbench.report.content import (
    Cell,
    Data,
    Estimate,
    Figure,
    Finding,
    Grid,
    Item,
    Lines,
    Series,
    Table,
)
from portbench.report.evidence import Evidence
from portbench.report.sections.support import variants_of


def build(evidence: Evidence) -> Iterator[Item]:
    shared = [workload for workload in evidence.workloads if len(workload.fields) > 1]
    shared.sort(key=lambda workload: (workload.kind, workload.kernel != "transpose"))
    yield (
        "A variant's efficiency is its speed, once tuned, over that of the best variant on the "
        "same adapter. Pennycook, Sewall and Lee's metric is the harmonic mean of that over a set "
        "of adapters, and 0 if the variant is unsupported on one, or wrong anywhere."
        + (
            ""
            if shared
            else " It takes two adapters of one kind, and these files have no such pair."
        )
    )
    leading = [
        w for k in variants_of(evidence.platforms) for w in evidence.leading(k) if w in shared
    ]
    leading.sort(key=lambda workload: workload.kind)
    metrics = {
        workload: {v: pennycook(e.values()) for v, e in variant_efficiencies(workload).items()}
        for workload in shared
    }
    for workload in (workload for workload in leading if workload.kernel == leading[0].kernel):
        yield from _finding(workload, metrics[workload])
    for same in grouped(shared, lambda workload: tuple(workload.fields)):
        labels = ", ".join(platform.label for platform in same[0].fields)
        rows = [
            {"workload": workload.title, "each variant's metric": _in_order(metrics[workload])}
            for workload in same
        ]
        title = f"Pennycook's metric over this {same[0].kind}: {labels}"
        yield Table(title, rows, folded=evidence.is_secondary(same[0].kind))
    yield Data(
        "portability",
        [
            {"kernel": w.kernel, "sizes": w.sizes, "kind": w.kind, "pennycook": found}
            | {"adapters": [platform.label for platform in w.fields]}
            for w, found in metrics.items()
        ],
    )
    yield Figure(
        "cascade",
        "Cascade",
        "Each variant's efficiencies, from its best adapter to its worst. A portable one stays "
        "high. The legend gives Pennycook's metric.",
        [_cascade(workload, metrics[workload]) for workload in leading],
    )
    yield Figure(
        "transfer",
        "What tuning on one adapter loses on another",
        "Each row takes the best configuration of that adapter to the adapter of each column.",
        [chart for workload in leading if (chart := _transfers(workload)).rows],
    )
    yield Figure(
        "apis",
        "One device under several APIs",
        "The best variant under each API, where they ran at the same sizes.",
        [chart for same in _devices(evidence.ranked) if (chart := _apis(same, evidence)).rows],
    )


def _metric(value: float | None) -> str:
    return "not run everywhere" if value is None else f"{value:.2f}"


def _in_order(metrics: Mapping[str, float | None]) -> str:
    ranked = sorted(metrics, key=lambda variant: -(metrics[variant] or 0))
    return ", ".join(f"{variant} {_metric(metrics[variant])}" for variant in ranked)


def _finding(workload: Workload, metrics: Mapping[str, float | None]) -> Iterator[Finding]:
    best = max(metrics, key=lambda variant: metrics[variant] or 0)
    if metrics[best] and len(metrics) > 1:
        yield Finding(
            workload.kind,
            f"Across {listed(platform.label for platform in workload.fields)}, the most portable "
            f"variant of {workload.title} is {best}: Pennycook's metric is {metrics[best]:.2f}.",
        )


def _cascade(workload: Workload, metrics: Mapping[str, float | None]) -> Lines:
    series = []
    for variant, found in variant_efficiencies(workload).items():
        known = sorted((value for value in found.values() if value is not None), reverse=True)
        points = {float(n): Estimate(100 * value, None) for n, value in enumerate(known, start=1)}
        if points:
            series.append(Series(f"{variant}: {_metric(metrics[variant])}", variant, points))
    title = f"{workload.title}: {workload.kind}"
    return Lines(title, "adapters, best first", "efficiency, %", series, log_x=False)


def _transfers(workload: Workload) -> Grid:
    numbers = {platform: str(number) for number, platform in enumerate(workload.fields, start=1)}

    def cell(efficiency: float | None) -> Cell:
        if not efficiency:
            return Cell(None, "not run") if efficiency is None else Cell(1, "cannot run")
        return Cell(1 - efficiency, f"{1 - efficiency:.0%}")

    rows = {
        f"{numbers[tuned_on]}. {tuned_on.label}": {numbers[p]: cell(e) for p, e in found.items()}
        for tuned_on, found in transfers(workload).items()
    }
    return Grid(f"{workload.title}: {workload.kind}", "speed lost on this adapter, %", rows, "loss")


def _devices(platforms: Sequence[Platform]) -> Iterator[list[Platform]]:
    """OpenGL and Metal give no device id, so only a differing id tells namesakes apart."""
    for alike in grouped(platforms, lambda platform: (platform.kind, platform.adapter.gpu)):
        ids = {platform.adapter.device_id for platform in alike} - {0}
        for device_id in sorted(ids) or [0]:
            same = [p for p in alike if p.adapter.device_id in (device_id, 0)]
            if len({platform.api for platform in same}) > 1:
                yield same


def _apis(platforms: Sequence[Platform], evidence: Evidence) -> Grid:
    first = platforms[0]
    by_api = len({platform.api for platform in platforms}) == len(platforms)
    rows = {}
    for workload in evidence.workloads:
        fields = {p: field for p, field in workload.largest.items() if p in platforms}
        if len(fields) > 1 and len({field.case.key.sizes for field in fields.values()}) == 1:
            winners = {platform: field.fastest_first[0] for platform, field in fields.items()}
            fastest = max(winners.values(), key=rate)
            rows[workload.title] = {
                platform.api if by_api else platform.label: Cell(
                    (ratio := speedup(measurement, fastest)).value,
                    f"{ratio.value:.0%}",
                    f"{measurement.case.variant}: {formats.ratio(ratio)}",
                )
                for platform, measurement in winners.items()
            }
    return Grid(f"{first.adapter.name}: {first.kind}", "rate, % of the fastest API's", rows)
