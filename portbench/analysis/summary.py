"""Turns the measurements of cases into results, and compares the rivals among them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

from portbench.analysis.bandwidth import bandwidth
from portbench.analysis.statistics import is_too_noisy, rate, time_ratio
from portbench.model.adapter import EMULATOR
from portbench.model.values import rate_unit
from portbench.results.estimates import TIE, median_seconds, time_interval
from portbench.results.records import FAILURES, Measurement
from portbench.results.row import PipelineTime, Ratio, Result

T = TypeVar("T")

FEWEST_CHECKS_FIRST = ("none", "bounds", "loops", "all")


class Row(NamedTuple):
    measurement: Measurement
    result: Result


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def summarize(
    measurements: Iterable[Measurement], peak_bandwidth: float | None = None
) -> list[Result]:
    """One result for each case with a verdict or a verified round, the ceiling's copies aside."""
    return [row.result for row in rows_of(measurements, peak_bandwidth)]


def rows_of(measurements: Iterable[Measurement], peak_bandwidth: float | None = None) -> list[Row]:
    rows = [Row(m, result_of(m)) for m in measurements if m.timed or m.verdict]
    timed = [row for row in rows if row.measurement.timed]
    ranked = [row for row in timed if row.result.purpose != "control"]
    for rivals in grouped(ranked, lambda row: _same_but_for(row, "variant", "tuning")):
        _compare_variants(rivals)
        if rivals[0].result.purpose == "final":
            _judge_final(rivals)
    for settings in grouped(timed, lambda row: _same_but_for(row, "checks")):
        _price_checks(settings)
    for on_adapter in grouped(
        timed, lambda row: (row.measurement.run, row.result.adapter_id, row.result.cold)
    ):
        _hold_against_memory(on_adapter, peak_bandwidth)
    return [r for r in rows if r.result.purpose != "ceiling" or r.result.status in FAILURES]


def _same_but_for(row: Row, *names: str) -> Hashable:
    case = row.measurement.case
    return row.measurement.run, case.benchmark, case.key.without(*names)


def _ratio(numerator: Row, denominator: Row) -> Ratio:
    """Rivals from two sittings of a resumed run may have drifted apart by any amount."""
    ratio = time_ratio(numerator.measurement, denominator.measurement)
    if numerator.measurement.workers.isdisjoint(denominator.measurement.workers):
        return Ratio(ratio.value, None)
    return ratio


def result_of(measurement: Measurement) -> Result:
    case, adapter = measurement.case, measurement.adapter
    result = Result(
        kernel=case.kernel,
        variant=case.variant,
        params=case.sizes | case.tuning,
        sizes=case.sizes,
        tuning=case.tuning,
        adapter=adapter.name,
        adapter_id=case.adapter,
        backend=adapter.backend,
        implementation=adapter.implementation,
        software=adapter.software,
        contributed=measurement.contributed,
        checks=case.checks,
        cold=case.cold,
        reference=case.reference,
        purpose=case.purpose,
        status=measurement.status,
        reason=measurement.verdict.reason if measurement.verdict else None,
        emulated=adapter.backend == EMULATOR,
        assumes_linear_lanes=bool(measurement.verdict and measurement.verdict.assumes_linear_lanes),
        unjudged=measurement.is_unjudged,
        findings=list(measurement.verdict.findings) if measurement.verdict else [],
        emulated_lanes=adapter.subgroups.size if adapter.backend == EMULATOR else None,
        unit=rate_unit(case.work),
        shader=case.shader,
        exceeds_default_limits=case.exceeds_default_limits,
    )
    rounds = measurement.rounds.values()
    if case.uses_subgroups:
        reported = measurement.subgroup_size
        result.subgroup_size = reported or measurement.probed_size
        if result.subgroup_size:
            unreported = EMULATOR if result.emulated else "probe"
            result.subgroup_size_source = "pipeline" if reported else unreported
    if measurement.timed:
        result.seconds = median_seconds(measurement)
        result.interval = time_interval(measurement)
        result.pipelines = _pipeline_times(measurement)
        result.rate = rate(measurement)
        result.rounds = len(rounds)
        result.starts = measurement.starts
        result.clock_held = measurement.clock_held
        result.timer = "wall" if any(r.timer == "wall" for r in rounds) else "timestamps"
    return result


def _pipeline_times(measurement: Measurement) -> list[PipelineTime]:
    calls, rounds = measurement.case.calls, measurement.rounds.values()
    seconds = {name: median(each.parts.get(name, 0.0) for each in rounds) for name in calls}
    total = sum(seconds.values()) or 1.0
    times = (PipelineTime(name, calls[name], x, x / total) for name, x in seconds.items())
    return sorted(times, key=lambda each: -each.seconds)


def _winners(rows: Iterable[Row]) -> dict[str, Row]:
    """The fastest row of each variant."""
    by_variant = grouped(rows, lambda row: row.result.variant)
    return {
        group[0].result.variant: min(group, key=lambda row: row.result.seconds or 0)
        for group in by_variant
    }


def _compare_variants(rivals: Sequence[Row]) -> None:
    case = rivals[0].measurement.case
    winners = _winners(rivals)
    for row in winners.values():
        row.result.best = True
    fastest = min(winners.values(), key=lambda row: row.result.seconds or 0)
    for row in rivals:
        row.result.too_noisy = is_too_noisy(_ratio(row, fastest))
    if baseline := winners.get(case.baseline):
        for row in rivals:
            row.result.speedup = _ratio(baseline, row)

    # The lowest value of the level parameter at which every variant that has it could run.
    levelled = [row for row in rivals if case.level in row.result.tuning]
    reached = [
        {row.result.tuning[case.level] for row in group}
        for group in grouped(levelled, lambda row: row.result.variant)
    ]
    if reached and (common := set.intersection(*reached)):
        level = min(common)
        winners = _winners(row for row in levelled if row.result.tuning[case.level] == level)
        for row in winners.values():
            row.result.level = f"{case.level}={level}"
            if baseline := winners.get(case.baseline):
                row.result.level_speedup = _ratio(baseline, row)


def _judge_final(finalists: Sequence[Row]) -> None:
    winner, *others = by_speed = sorted(finalists, key=lambda row: row.result.seconds or 0)
    winner.result.winner = True
    for row in others:
        interval = _ratio(row, winner).interval
        row.result.tied = interval is None or interval[0] <= TIE
    if default := next((row for row in by_speed if row.measurement.case.is_default), None):
        for row in finalists:
            row.result.gain = _ratio(default, row)


def _price_checks(settings: Sequence[Row]) -> None:
    if len(settings) > 1:
        barest = min(settings, key=lambda row: FEWEST_CHECKS_FIRST.index(row.result.checks))
        for row in settings:
            row.result.checks_cost = _ratio(row, barest)


def _hold_against_memory(rows: Sequence[Row], peak_bandwidth: float | None) -> None:
    memory = bandwidth(row.measurement for row in rows)
    for measurement, result in rows:
        if result.unit != "GB/s" or result.rate is None:
            continue
        if peak_bandwidth:
            result.peak_share = result.rate / peak_bandwidth
        if memory:
            result.ceiling_share = result.rate / memory.ceiling
        if memory and memory.cache_bytes and not result.cold:
            result.fits_cache = measurement.case.footprint <= memory.cache_bytes
