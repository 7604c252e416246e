"""Foresees how long a study has left, from how long its benchmarks have taken."""

from collections.abc import Sequence

# A later pass finds its shaders in the driver's cache, and needs no calibration.
_LATER_PASS_SHARE = 0.6


class Forecast:
    """`cases[p][b]` counts the cases of benchmark `b` in pass `p`. They finish in that order."""

    def __init__(self, cases: Sequence[Sequence[int]]) -> None:
        self._benchmarks = len(cases[0])
        self._cases = [count for counts in cases for count in counts]
        self._seconds: list[float] = []

    @property
    def spent(self) -> float:
        return sum(self._seconds)

    def finished(self, seconds: float) -> None:
        self._seconds.append(seconds)

    def seconds_left(self, in_current: float) -> float | None:
        done = len(self._seconds)
        if not (raced := sum(self._cases[:done])):
            return None
        # A benchmark that overruns says something of the others before it ends.
        with_current = (self.spent + in_current) / sum(self._cases[: done + 1])
        per_case = max(self.spent / raced, with_current)
        seconds = list(self._seconds)
        for index in range(done, len(self._cases)):
            before = index - self._benchmarks
            if before < 0 or not (self._cases[before] and self._cases[index]):
                seconds.append(self._cases[index] * per_case)
            else:
                seconds.append(
                    seconds[before] * (_LATER_PASS_SHARE if before < self._benchmarks else 1)
                )
        return max(sum(seconds[done : done + 1]) - in_current, 0) + sum(seconds[done + 1 :])
