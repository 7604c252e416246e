"""Follows one configuration of each variant along a size."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from portbench.analysis.platforms import RANKED_PURPOSES
from portbench.analysis.statistics import rate
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Configuration, with_strictest_checks
from portbench.records import Case, History

KNEE_SHARE = 0.8
_LEAST_POINTS = 3


class Curve(NamedTuple):
    configuration: Configuration
    points: dict[int, History]  # in ascending order

    @property
    def rates(self) -> dict[int, float]:
        return {x: rate(history) for x, history in self.points.items()}


def curves(
    histories: Sequence[History], along: Callable[[Case], int], held: Callable[[Case], Hashable]
) -> list[Curve]:
    """The longest sweep among the cases that agree on `held`, or nothing if it is too short."""
    usable = [h for h in histories if h.timed and h.case.purpose in (*RANKED_PURPOSES, "sweep")]
    sweeps = grouped(
        with_strictest_checks(usable), lambda h: (held(h.case), h.case.purpose == "sweep")
    )
    longest = max(sweeps, key=lambda sweep: len({str(h.case.sizes) for h in sweep}), default=[])
    found = []
    for of_variant in grouped(longest, lambda history: history.case.variant):
        candidates = [
            Curve(
                Configuration.of(same[0].case),
                {along(h.case): h for h in sorted(same, key=lambda h: along(h.case))},
            )
            for same in grouped(of_variant, lambda history: Configuration.of(history.case))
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
