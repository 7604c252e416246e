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
    """`yardstick` times a short, fixed chain of arithmetic. `load` keeps the GPU busy a moment."""

    def __init__(self, yardstick: Callable[[], float], load: Callable[[], object]) -> None:
        self._yardstick, self._load = yardstick, load
        self._failures = 0
        self._best = yardstick()

    def is_slowed(self) -> bool:
        if self._failures >= _MOST_FAILURES:  # a hot or shared GPU has no steady clock
            return False
        seconds = self._yardstick()
        self._best = min(self._best, seconds)
        return seconds > self._best * _TOLERANCE

    def restore(self) -> None:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while self.is_slowed():
            if time.monotonic() > give_up:
                self._failures += 1
                self._best = self._yardstick()
                return
            self._load()
