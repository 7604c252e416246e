"""Rates, and ratios between cases."""

import math
from collections import defaultdict
from collections.abc import Hashable

from portbench.results.estimates import (
    Starts,
    interval_around,
    mean_of,
    median_seconds,
    round_seconds,
    start_variance,
    starts_of,
    student_interval,
    time_interval,
)
from portbench.results.records import Measurement, Round
from portbench.results.row import Interval, Ratio

NOISY = 1.05  # the least ratio of two times that matters


def time_ratio(numerator: Measurement, denominator: Measurement) -> Ratio:
    """The quotient of the two times as they are shown. Pairing rounds only narrows its interval."""
    value = median_seconds(numerator) / median_seconds(denominator)
    paired = _paired(numerator, denominator)
    if len(paired) == max(numerator.starts, denominator.starts):
        return Ratio(value, interval_around(value, paired))
    return Ratio(value, _unpaired_interval(value, starts_of(numerator), starts_of(denominator)))


def _paired(numerator: Measurement, denominator: Measurement) -> Starts:
    """The ratios of the rounds that were interleaved, in which drift cancels."""
    partners = _by_turn(denominator)
    by_numerator = numerator.starts >= denominator.starts
    starts = defaultdict(list)
    for turn, above in _by_turn(numerator).items():
        if below := partners.get(turn):
            worker = above.worker if by_numerator else below.worker
            starts[worker].append(math.log(round_seconds(above) / round_seconds(below)))
    return list(starts.values())


def _by_turn(measurement: Measurement) -> dict[Hashable, Round]:
    """Rounds that are known to have been interleaved have the same key."""
    return {(each.group, each.round): each for each in measurement.rounds.values() if each.group}


def _unpaired_interval(value: float, above: Starts, below: Starts) -> Interval | None:
    """Welch's. One start says nothing of the drift between two cases that were timed apart."""
    if min(len(above), len(below)) < 2:
        return None
    shares = [(start_variance(side) / len(side), len(side) - 1) for side in (above, below)]
    variance = sum(share for share, _ in shares)
    freedom = 1 / sum((share / variance) ** 2 / n for share, n in shares) if variance else 1
    return student_interval(value, mean_of(above) - mean_of(below), math.sqrt(variance), freedom)


def is_too_noisy(ratio: Ratio | None) -> bool:
    """Whether either of the two may be the faster, and one of them by enough to matter."""
    if ratio is None or ratio.interval is None:
        return False
    low, high = ratio.interval
    return low <= 1 <= high and (high > NOISY or low < 1 / NOISY)


def rate(measurement: Measurement) -> float:
    """In the unit that `rate_unit` names."""
    return _work(measurement) / median_seconds(measurement)


def _work(measurement: Measurement) -> float:
    work = measurement.case.work
    return work.amount / (1e9 if work.unit == "bytes" else 1)


def rate_interval(measurement: Measurement) -> Interval | None:
    times = time_interval(measurement)
    return times and (_work(measurement) / times[1], _work(measurement) / times[0])


def speedup(rival: Measurement, baseline: Measurement) -> Ratio:
    """The ratio of rates, for cases that need not do the same amount of work."""
    times, scale = time_ratio(baseline, rival), _work(rival) / _work(baseline)
    bounds = times.interval and (scale * times.interval[0], scale * times.interval[1])
    return Ratio(scale * times.value, bounds)
