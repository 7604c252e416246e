"""The evidence: the adapters, what ran on each, what failed, and what to be careful of."""

from collections.abc import Iterator, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform, is_right
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import absence
from portbench.model.adapter import EMULATOR
from portbench.model.values import show_params
from portbench.report.content import Finding, Headline, Item, Part, Table, part
from portbench.report.evidence import Evidence, gpus_of, is_quick
from portbench.report.phrases import code, counted, named
from portbench.results.records import FAILURES, Measurement, toolchain

_LONGEST_REASON = 300
_MOST_OPEN_ROWS = 20
_VERBS = {
    "wrong": "gave a wrong answer",
    "error": "failed to compile or run",
    "timeout": "timed out",
}


def alerts(evidence: Evidence) -> Iterator[Finding]:
    """What comes before any speed. That a CPU ran out of time does not."""
    failed = [(p, m) for p, m in _failed(evidence) if not _is_slow_software(p, m)]
    yield from (Finding(None, text) for text in _failures(failed))
    broken = [p for p in evidence.platforms if p.adapter.subgroups.status == "broken"]
    for same in grouped(broken, lambda platform: platform.adapter.subgroups.reason):
        reason = same[0].adapter.subgroups.reason
        yield Finding(None, f"Subgroups are broken on {named(same)}: {reason}.")


def build(evidence: Evidence, cautions: Sequence[str]) -> Iterator[Part]:
    platforms = evidence.platforms
    real = [platform for platform in platforms if platform.adapter.backend != EMULATOR]
    adapters = [_description(platform, evidence) for platform in real]
    brief = [{key: row[key] for key in ("name", "kind", "subgroups", "driver")} for row in adapters]
    brief = [row for row in brief if row["kind"] == "hardware"] or brief
    slow = [(p, m) for p, m in _failed(evidence) if _is_slow_software(p, m)]
    ran = [{"on": p.name} | _summary(evidence, p) for p in platforms]
    items: list[Item] = [
        Headline(_scope(evidence, len(cautions))),
        "Every output was checked in every round of timing, and a case that failed has no time. "
        "Brackets and whiskers are 95% intervals. They cover one card, and not the spread between "
        "cards. Hardware and software share no ranking."
        if evidence.ranked
        else "",
        Table("Adapters", brief if len(brief) <= _MOST_OPEN_ROWS else []),
        *(f"Caution: {text}" for text in cautions),
        *_failures(slow),
        *_verify_findings(platforms),
        Table("Adapters in full", adapters, folded=True),
        Table("Variants that ran and were right", ran, folded=bool(evidence.ranked)),
        *(
            Table(f"Cases of {kernel}", list(_cases(platforms, kernel, variants)), folded=True)
            for kernel, variants in evidence.variants.items()
        ),
        Table("Why cases failed or were skipped", list(_reasons(platforms)), folded=True),
    ]
    yield from part("Evidence", "What ran where, and how far can it be trusted?", items)


def as_data(evidence: Evidence) -> list[dict[str, object]]:
    return [
        {"label": p.label, "kind": p.kind, "contributed": p.contributed, "adapter": p.adapter}
        for p in evidence.platforms
    ]


def _scope(evidence: Evidence, cautions: int) -> str:
    timed = sum(m.timed for platform in evidence.ranked for m in platform.measurements)
    if not timed:
        return "These files hold no times to rank, only what ran and whether it was right."
    gpus = {p.adapter.gpu for p in evidence.ranked if p.kind == "hardware"}
    software = sum(platform.kind == "software" for platform in evidence.ranked)
    routes = len(evidence.ranked) - software
    as_adapters = f" (as {routes} adapters)" if routes > len(gpus) else ""
    places = [
        counted(len(gpus), "GPU") + as_adapters if gpus else "",
        counted(software, "software adapter") if software else "",
    ]
    text = f"The evidence is {timed:,} checked and timed cases on {listed(filter(None, places))}"
    if contributed := sum(platform.contributed for platform in evidence.ranked):
        text += f" ({contributed} contributed)"
    if compiled := gpus_of(evidence.result_set.compiled):
        text += f", and code compiled for {counted(len(compiled), 'GPU')}"
    if all(map(is_quick, evidence.ranked)):
        text += f"; {code('--quick')} checks a machine and does not rank it"
    elif not gpus:
        text += ", whose speed is no guide to a GPU's"
    text += f" ({counted(cautions, 'caution')})." if cautions else "."
    skipped = (m for p in evidence.platforms for m in p.measurements if m.status == "skipped")
    if unjudged := sum(measurement.is_unjudged for measurement in skipped):
        return f"{text} {counted(unjudged, 'case')} could not be judged."
    return text if _failed(evidence) else f"{text} Every answer was right."


def _failed(evidence: Evidence) -> list[tuple[Platform, Measurement]]:
    failed = [(p, m) for p in evidence.platforms for m in p.measurements if m.status in FAILURES]
    return sorted(failed, key=lambda pair: FAILURES.index(pair[1].status))


def _is_slow_software(platform: Platform, measurement: Measurement) -> bool:
    return measurement.status == "timeout" and platform.kind == "software"


def _failures(failed: Sequence[tuple[Platform, Measurement]]) -> Iterator[str]:
    for alike in grouped(failed, lambda pair: pair[1].status):
        status = alike[0][1].status
        shaders = listed(code(f"{m.case.kernel}/{m.case.variant}") for _, m in alike)
        yield (
            f"{shaders} {_VERBS.get(status, status)} on {named(p for p, _ in alike)}, "
            f"in {counted(len(alike), 'case')}."
        )


def _verify_findings(platforms: Sequence[Platform]) -> Iterator[Item]:
    found = [
        (finding, m.case)
        for platform in platforms
        for m in platform.measurements
        for finding in (m.verdict.findings if m.verdict else ())
    ]
    rows = []
    for same in grouped(found, lambda pair: (pair[0].kind, pair[0].file, pair[0].line)):
        finding = same[0][0]
        rows.append(
            {
                "severity": finding.severity,
                "kind": finding.kind,
                "place": f"{finding.file}:{finding.line}" if finding.line else finding.file,
                "in": listed(f"{case.kernel}/{case.variant}" for _, case in same),
                "such as": finding.message[:_LONGEST_REASON],
            }
        )
    for alike in grouped(rows, lambda row: row["severity"]):
        kinds = listed(code(row["kind"]) for row in alike)
        total = counted(len(alike), alike[0]["severity"])
        yield f"{code('verify')} gave {total}, of the kind {kinds}."
    yield Table("What verify found", rows, folded=True)


def _description(platform: Platform, evidence: Evidence) -> dict[str, str]:
    adapter, subgroups = platform.adapter, platform.adapter.subgroups
    headers = [evidence.result_set.headers[run] for run in sorted(platform.runs)]
    other = f"translated software ({adapter.translation})" if adapter.translation else "not WebGPU"
    lack = f"{subgroups.status}: {adapter.error or subgroups.reason}".partition(". ")[0]
    versions = (f"{h.os}, {platform.implementation or f'wgpu {h.wgpu}'}" for h in headers)
    return {
        "name": platform.name,
        "kind": other if platform.kind == "other" else platform.kind,
        "device": adapter.name if adapter.in_browser else f"{adapter.name}, {platform.api}",
        "subgroups": platform.lanes if subgroups.status == "ok" else lack,
        "driver": toolchain(adapter),
        "switches": show_params(adapter.driver_switches),
        "timer": adapter.timer or "",
        "system": listed(versions),
        "measured": max(header.started for header in headers)[:10],
    }


def _by_variant(platform: Platform, kernel: str, variants: Sequence[str]) -> dict[str, str]:
    cases = platform.by_kernel.get(kernel, ())
    return {name: _outcome([m for m in cases if m.case.variant == name]) for name in variants}


def _outcome(measurements: Sequence[Measurement]) -> str:
    right = sum(map(is_right, measurements))
    if failed := [measurement for measurement in measurements if measurement.status in FAILURES]:
        return f"{len(failed)} {absence(failed).upper()}, {right} right"
    return f"{right} right" if right else absence(measurements)


def _cases(
    platforms: Sequence[Platform], kernel: str, variants: Sequence[str]
) -> Iterator[dict[str, str]]:
    for platform in (platform for platform in platforms if kernel in platform.by_kernel):
        outcomes = _by_variant(platform, kernel, variants)
        yield {"on": platform.name} | {f"{name} ": text for name, text in outcomes.items()}


def _summary(evidence: Evidence, platform: Platform) -> dict[str, str]:
    def of(kernel: str) -> str:
        cases = platform.by_kernel.get(kernel, ())
        if failed := [measurement for measurement in cases if measurement.status in FAILURES]:
            return absence(failed).upper()
        right = {measurement.case.variant for measurement in cases if is_right(measurement)}
        return f"{len(right)} of {len(evidence.variants[kernel])}" if right else absence(cases)

    return {f"{kernel} ": of(kernel) for kernel in evidence.variants}


def _reasons(platforms: Sequence[Platform]) -> Iterator[dict[str, str]]:
    closed = [(p, m) for p in platforms for m in p.measurements if m.status != "ok"]
    closed.sort(key=lambda pair: pair[1].status == "skipped")

    def reason(measurement: Measurement) -> str:
        return (measurement.verdict.reason or "")[:_LONGEST_REASON] if measurement.verdict else ""

    for alike in grouped(
        closed, lambda pair: (pair[1].case.kernel, pair[1].status, reason(pair[1]))
    ):
        first = alike[0][1]
        example = show_params(first.case.sizes | first.case.tuning)
        yield {
            "kernel": first.case.kernel,
            "variants": ", ".join(dict.fromkeys(m.case.variant for _, m in alike)),
            "status": first.status,
            "reason": reason(first),
            "cases": str(len(alike)),
            "such as": example if first.status in FAILURES else "",
            "on": listed(platform.name for platform, _ in alike),
        }
