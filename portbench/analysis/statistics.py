"""Rates, and ratios between cases."""

from collections.abc import Hashable
from statistics import median

from portbench.results.estimates import MIN_ROUNDS, median_interval, median_seconds, round_medians
from portbench.results.records import Measurement
from portbench.results.row import Interval, Ratio


def time_ratio(numerator: Measurement, denominator: Measurement) -> Ratio:
    """Pairs the rounds, which cancels drift. Cases timed apart get a ratio with no interval."""
    above, below = round_medians(numerator), round_medians(denominator)
    ratios = [above[number] / below[number] for number in above.keys() & below.keys()]
    if len(ratios) < MIN_ROUNDS:
        return Ratio(median_seconds(numerator) / median_seconds(denominator), None)
    return Ratio(median(ratios), median_interval(ratios))


def rate(measurement: Measurement) -> float:
    """In the unit that `rate_unit` names."""
    work = measurement.case.work
    return work.amount / median_seconds(measurement) / (1e9 if work.unit == "bytes" else 1)


def rate_interval(measurement: Measurement) -> Interval | None:
    times = median_interval(list(round_medians(measurement).values()))
    work = rate(measurement) * median_seconds(measurement)
    return (work / times[1], work / times[0]) if times else None


def speedup(rival: Measurement, baseline: Measurement) -> Ratio:
    """The ratio of rates. For cases timed apart, its interval spans the extremes of their own."""
    if (
        interleaved_with(rival) == interleaved_with(baseline)
        and (paired := time_ratio(baseline, rival)).interval
    ):
        return paired
    above, below = rate_interval(rival), rate_interval(baseline)
    extremes = (above[0] / below[1], above[1] / below[0]) if above and below else None
    return Ratio(rate(rival) / rate(baseline), extremes)


def interleaved_with(measurement: Measurement) -> tuple[Hashable, ...]:
    """The same for cases whose rounds were interleaved."""
    case = measurement.case
    sizes = str(case.sizes)
    return measurement.run, case.adapter, case.kernel, sizes, case.purpose, case.attempt, case.seed
