"""Orders the results of `tune`."""

from collections.abc import Sequence

from portbench.analysis.summary import grouped
from portbench.model.values import frozen
from portbench.results.row import Result


def ranked(results: Sequence[Result]) -> list[Result]:
    """One row for each configuration, the finalists first. A final replaces its screening."""
    rows = []
    for rivals in searches(results):
        latest = {(r.variant, frozen(r.tuning)): r for r in sorted(rivals, key=is_final)}
        rows += sorted(
            latest.values(), key=lambda r: (r.seconds is None, not is_final(r), r.seconds or 0)
        )
    return rows


def searches(results: Sequence[Result]) -> list[list[Result]]:
    return grouped(results, lambda result: (result.adapter_id, frozen(result.sizes), result.cold))


def is_final(result: Result) -> bool:
    return result.purpose == "final"
