"""Medians and their intervals. Timings are skewed, so nothing here assumes a distribution."""

import math
from collections.abc import Sequence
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
