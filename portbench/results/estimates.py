"""One case's time and its interval. Timings are skewed, so nothing here assumes a distribution."""

import math
from collections.abc import Sequence
from statistics import median

from portbench.results.records import Measurement
from portbench.results.row import Interval

CONFIDENCE = 0.95
MIN_ROUNDS = 6  # the fewest values whose range holds the median with that confidence


def round_medians(measurement: Measurement) -> dict[int, float]:
    """Samples within a round share its luck, so the round is the unit of evidence."""
    return {number: median(record.samples) for number, record in measurement.rounds.items()}


def median_seconds(measurement: Measurement) -> float:
    return median(round_medians(measurement).values())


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
