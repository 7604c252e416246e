"""Medians and their intervals. Timings are skewed, so nothing here assumes a distribution."""

import math
from collections.abc import Hashable, Sequence
from statistics import median

from portbench.records import History
from portbench.result import Interval, Ratio

CONFIDENCE = 0.95
MIN_ROUNDS = 6  # the fewest values whose range holds the median with that confidence
MIN_STARTS = 3  # of a worker, for `compare` to see how far runs drift


def round_medians(history: History) -> dict[int, float]:
    """Samples within a round share its luck, so the round is the unit of evidence."""
    return {number: median(record.samples) for number, record in history.rounds.items()}


def median_seconds(history: History) -> float:
    return median(round_medians(history).values())


def median_interval(values: Sequence[float]) -> Interval | None:
    """The order statistics that hold the true median with 95% confidence or more."""
    count = len(values)
    outside, rank = 0, 0
    while 2 * (outside + math.comb(count, rank)) / 2**count <= 1 - CONFIDENCE:
        outside += math.comb(count, rank)
        rank += 1
    ordered = sorted(values)
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def relative_noise(values: Sequence[float]) -> float:
    interval = median_interval(values)
    return (interval[1] - interval[0]) / 2 / median(values) if interval else math.inf


def time_ratio(numerator: History, denominator: History) -> Ratio:
    """Pairs the rounds, which cancels drift. Cases timed apart get a ratio with no interval."""
    above, below = round_medians(numerator), round_medians(denominator)
    ratios = [above[number] / below[number] for number in above.keys() & below.keys()]
    if len(ratios) < MIN_ROUNDS:
        return Ratio(median_seconds(numerator) / median_seconds(denominator), None)
    return Ratio(median(ratios), median_interval(ratios))


def rate(history: History) -> float:
    """In the unit that `rate_unit` names."""
    work = history.case.work
    return work.amount / median_seconds(history) / (1e9 if work.unit == "bytes" else 1)


def rate_interval(history: History) -> Interval | None:
    times = median_interval(list(round_medians(history).values()))
    work = rate(history) * median_seconds(history)
    return (work / times[1], work / times[0]) if times else None


def speedup(rival: History, baseline: History) -> Ratio:
    """The ratio of rates. For cases timed apart, its interval spans the extremes of their own."""
    if race_of(rival) == race_of(baseline) and (paired := time_ratio(baseline, rival)).interval:
        return paired
    above, below = rate_interval(rival), rate_interval(baseline)
    extremes = (above[0] / below[1], above[1] / below[0]) if above and below else None
    return Ratio(rate(rival) / rate(baseline), extremes)


def race_of(history: History) -> tuple[Hashable, ...]:
    """The same for cases whose rounds were interleaved."""
    case = history.case
    sizes = str(case.sizes)
    return history.run, case.adapter, case.kernel, sizes, case.purpose, case.attempt, case.seed
