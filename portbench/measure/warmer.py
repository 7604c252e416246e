"""Keeps a GPU at its full clock while it is timed.

Drivers lower the clock of a GPU that is often idle, as it is between the short submits of a
benchmark. On an H100 under Vulkan that comes after a second or so, and can double a kernel's time.
"""

import time
from collections.abc import Callable

_TOLERANCE = 1.03
_PATIENCE_SECONDS = 3.0
_MOST_FAILURES = 3


class ClockWarmer:
    """Goes by a yardstick: the seconds that a short, fixed chain of arithmetic takes.

    `load` keeps the GPU busy for a moment, and then takes the yardstick.
    """

    def __init__(self, yardstick: float, load: Callable[[], float]) -> None:
        self._best, self._load = yardstick, load
        self._failures = 0

    def is_held(self, *yardsticks: float) -> bool:
        self._best = min(self._best, *yardsticks)
        return max(yardsticks) <= self._best * _TOLERANCE

    def restore(self) -> bool:
        """Returns whether the clock is back at its best."""
        if self._failures >= _MOST_FAILURES:  # a hot or shared GPU has no steady clock
            return False
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while not self.is_held(self._load()):
            if time.monotonic() > give_up:
                self._failures += 1
                return False
        return True
