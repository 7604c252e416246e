"""Keeps a GPU at its full clock while it is timed.

Drivers lower the clock of a GPU that is often idle, as it is between the short submits of a
benchmark. On an H100 under Vulkan that comes after a second or so, and can double a kernel's time.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

_PATIENCE_SECONDS = 3.0
_MOST_FAILURES = 3
_WAKING_LOADS = 25

log = logging.getLogger(__name__)


@dataclass
class ClockHistory:
    """It outlasts a device, as a GPU may be hot or idle from the first moment of a start."""

    best: float = math.inf
    failures: int = 0
    is_woken: bool = False


class ClockWarmer:
    """Goes by a yardstick: the seconds that a short, fixed chain of arithmetic takes.

    `load` keeps the GPU busy for a moment, and then takes the yardstick.
    """

    def __init__(
        self,
        yardstick: float,
        load: Callable[[], float],
        tolerance: float = 1.03,
        history: ClockHistory | None = None,
    ) -> None:
        self._load, self._tolerance = load, tolerance
        self._history = history or ClockHistory()
        self.is_held(yardstick)

    def begin(self) -> None:
        """Call once for each start, before it times anything."""
        history = self._history
        if not history.is_woken:  # or the clock of an idle GPU would pass for its best
            history.best = min(history.best, *(self._load() for _ in range(_WAKING_LOADS)))
            history.is_woken = True
        elif history.failures and self.is_held(self._load()):
            history.failures = 0

    def is_held(self, *yardsticks: float) -> bool:
        self._history.best = min(self._history.best, *yardsticks)
        return max(yardsticks) <= self._history.best * self._tolerance

    def restore(self) -> bool:
        """Returns whether the clock is back at its best."""
        history = self._history
        if history.failures >= _MOST_FAILURES:  # a hot or shared GPU has no steady clock
            return False
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while not self.is_held(yardstick := self._load()):
            if time.monotonic() > give_up:
                history.failures += 1
                if history.failures == 1:
                    log.warning(
                        "the GPU has slowed to %.0f%% of its best speed, and work does not bring "
                        "it back: it is probably hot, or shared. The rows that this touches are "
                        "marked. Let it cool, and run them again",
                        100 * history.best / yardstick,
                    )
                return False
        return True
