"""Follows one configuration of each variant along a size."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from portbench.analysis.statistics import rate
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Configuration, with_strictest_checks
from portbench.results.records import RANKED_PURPOSES, Case, Measurement

KNEE_SHARE = 0.8
_LEAST_POINTS = 3


class Curve(NamedTuple):
    configuration: Configuration
    points: dict[int, Measurement]  # in ascending order

    @property
    def rates(self) -> dict[int, float]:
        return {x: rate(measurement) for x, measurement in self.points.items()}


def curves(
    measurements: Sequence[Measurement],
    along: Callable[[Case], int],
    held: Callable[[Case], Hashable],
) -> list[Curve]:
    """The longest sweep among the cases that agree on `held`, or nothing if it is too short."""
    usable = [m for m in measurements if m.timed and m.case.purpose in (*RANKED_PURPOSES, "sweep")]
    sweeps = grouped(
        with_strictest_checks(usable),
        lambda m: (held(m.case), m.case.cold, m.case.purpose == "sweep"),
    )
    longest = max(sweeps, key=lambda sweep: len({m.case.key.sizes for m in sweep}), default=[])
    found = []
    for of_variant in grouped(longest, lambda measurement: measurement.case.variant):
        candidates = [
            Curve(
                Configuration.of(same[0].case),
                {along(m.case): m for m in sorted(same, key=lambda m: along(m.case))},
            )
            for same in grouped(of_variant, lambda measurement: Configuration.of(measurement.case))
        ]
        found.append(max(candidates, key=_length_then_speed))
    return [curve for curve in found if len(curve.points) >= _LEAST_POINTS]


def _length_then_speed(curve: Curve) -> tuple[int, float]:
    return len(curve.points), sum(map(math.log, curve.rates.values()))


def knee(rates: dict[int, float]) -> int | None:
    """The least x that reaches most of the peak. None if the sweep misses the rise or the top."""
    enough = KNEE_SHARE * max(rates.values())
    first = min(x for x, value in rates.items() if value >= enough)
    return None if first in (min(rates), max(rates)) else first
