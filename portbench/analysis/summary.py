"""Turns the histories of cases into results, and compares the rivals among them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from portbench.analysis.statistics import median_interval, median_seconds, round_medians, time_ratio
from portbench.records import History
from portbench.result import Result

T = TypeVar("T")


class Row(NamedTuple):
    history: History
    result: Result


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def summarize(histories: Iterable[History]) -> list[Result]:
    """One result for each case that has a verdict or a verified round."""
    rows = [Row(h, _result(h)) for h in histories if h.timed or h.status != "ok"]
    timed = [row for row in rows if row.history.timed]
    for rivals in grouped(timed, lambda row: (*_problem(row.history), row.result.checks)):
        _compare_variants(rivals)
    return [row.result for row in rows]


def _problem(history: History) -> tuple[Hashable, ...]:
    case = history.case
    return history.run, case.adapter, case.kernel, str(case.sizes), case.purpose, case.seed


def _result(history: History) -> Result:
    case, adapter = history.case, history.adapter
    result = Result(
        kernel=case.kernel,
        variant=case.variant,
        params=case.sizes | case.tuning,
        sizes=case.sizes,
        tuning=case.tuning,
        adapter=adapter.name,
        adapter_id=case.adapter,
        backend=adapter.backend,
        software=adapter.software,
        checks=case.checks,
        purpose=case.purpose,
        status=history.status,
        reason=history.verdict.reason if history.verdict else None,
        unit="GB/s" if case.work.unit == "bytes" else f"{case.work.unit}/s",
        shader=case.shader,
        exceeds_default_limits=case.exceeds_default_limits,
    )
    rounds = history.rounds.values()
    if case.uses_subgroups:
        reported = next((r.subgroup_size for r in rounds if r.subgroup_size), None)
        result.subgroup_size = reported or adapter.subgroups.size
        if result.subgroup_size:
            result.subgroup_size_source = "pipeline" if reported else "probe"
    if history.timed:
        result.seconds = median_seconds(history)
        result.interval = median_interval(list(round_medians(history).values()))
        result.rate = case.work.amount / result.seconds / (1e9 if result.unit == "GB/s" else 1)
        result.rounds = len(rounds)
        result.timer = "wall" if any(r.timer == "wall" for r in rounds) else "timestamps"
    return result


def _winners(rows: Iterable[Row]) -> dict[str, Row]:
    """The fastest row of each variant."""
    by_variant = grouped(rows, lambda row: row.result.variant)
    return {
        group[0].result.variant: min(group, key=lambda row: row.result.seconds or 0)
        for group in by_variant
    }


def _compare_variants(rivals: Sequence[Row]) -> None:
    case = rivals[0].history.case
    winners = _winners(rivals)
    for row in winners.values():
        row.result.best = True
    if baseline := winners.get(case.baseline):
        for row in rivals:
            row.result.speedup = time_ratio(baseline.history, row.history)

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
                row.result.level_speedup = time_ratio(baseline.history, row.history)
