"""What an adapter's copies say of its memory: the ceiling, the cost of a launch, and the cache."""

from collections.abc import Iterable
from dataclasses import dataclass

from portbench.results.estimates import median_seconds
from portbench.results.records import Measurement

# A copy counts as cached when it beats the largest one by this factor, launch overhead aside.
_PLATEAU = 1.2
_LEAST_SWEEP = 5
_TINY_COPY_BYTES = 2**16


@dataclass(frozen=True)
class Bandwidth:
    ceiling: float  # GB/s
    ceiling_copy: Measurement
    launch_seconds: float | None  # None without a sweep
    cache_bytes: int | None  # the largest copy, source and target, that ran from the cache


def bandwidth(measurements: Iterable[Measurement]) -> Bandwidth | None:
    """Takes the measurements of one adapter. Copies that a user sized say nothing on their own."""
    measurements = list(measurements)
    ceilings = [m.case for m in measurements if m.case.purpose == "ceiling"]
    if not ceilings:
        return None
    cold = all(case.cold for case in ceilings)  # warm and cold copies make no one curve
    fastest: dict[int, Measurement] = {}
    for measurement in measurements:
        if (
            measurement.timed
            and measurement.case.kernel == "copy"
            and measurement.case.purpose != "shape"
            and measurement.case.checks == "all"
            and measurement.case.cold == cold
        ):
            nbytes = int(measurement.case.work.amount)
            fastest[nbytes] = min(fastest.get(nbytes, measurement), measurement, key=median_seconds)
    if not fastest:
        return None
    seconds = {nbytes: median_seconds(measurement) for nbytes, measurement in fastest.items()}
    # Smaller copies may run from the cache, which is no ceiling for anything.
    large = [nbytes for nbytes in seconds if 2 * nbytes > max(seconds)]
    top = max(large, key=lambda nbytes: nbytes / seconds[nbytes])
    swept = len(seconds) >= _LEAST_SWEEP and min(seconds) <= _TINY_COPY_BYTES
    return Bandwidth(
        top / seconds[top] / 1e9,
        fastest[top],
        min(seconds.values()) if swept else None,
        infer_cache_bytes(seconds) if swept else None,
    )


def infer_cache_bytes(seconds: dict[int, float]) -> int | None:
    """A launch can take as long as a cached copy and hide the plateau, so it is taken off first."""
    launch = min(seconds.values())
    rates = {nbytes: nbytes / (t - launch) for nbytes, t in seconds.items() if t > 1.25 * launch}
    cached = [nbytes for nbytes, rate in rates.items() if rate > _PLATEAU * rates[max(rates)]]
    return max(cached, default=None)
