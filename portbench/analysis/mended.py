"""Tells a failure that a declaration caused from one that speaks against the shader."""

from collections.abc import Hashable, Sequence

from portbench.results.records import FAILURES, Measurement, differ


def without_mended(oldest_first: Sequence[Measurement]) -> list[Measurement]:
    """Drops each failure that a changed declaration has since put right on the same adapter.

    Only the very same case counts: passing with another seed, size or tuning mends nothing.
    """
    latest = {_retrial(m): m for m in oldest_first if m.verdict and not m.verdict.unjudged}
    return [
        measurement
        for measurement in oldest_first
        if measurement.status not in FAILURES
        or not _mends(latest.get(_retrial(measurement), measurement), measurement)
    ]


def _retrial(measurement: Measurement) -> Hashable:
    case = measurement.case
    return case.adapter, case.pooled_key, case.source, case.seed, case.reference


def _mends(later: Measurement, failure: Measurement) -> bool:
    if later.status == "ok":
        has_new_reference = differ(failure.case.baseline_job, later.case.baseline_job)
        return has_new_reference or failure.case.declaration_changed_in(later.case) is not None
    if later.status == "skipped":
        needs_more_lanes = later.case.min_lanes > failure.case.min_lanes
        return needs_more_lanes or failure.is_ruled_out_by(later.case, later.adapter)
    return False
