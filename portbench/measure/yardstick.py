"""A fixed load that is timed around each round, to tell whether the GPU's clock has fallen."""

import math

from portbench.devices.interface import Span, Submit, Times
from portbench.measure.calibration import SPIN_STEPS, Calibration

_LOAD_SECONDS = 0.02
_STEPS_OF_THE_TIMER = 150  # so that rounding stays well within the tolerance
_TOLERANCES = {"timestamps": 1.03, "wall": 1.15}


class Yardstick:
    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._has_timestamps = calibration.timer == "timestamps"
        self.tolerance = _TOLERANCES[calibration.timer]
        if not self._has_timestamps:
            least = calibration.wall_sample_seconds
        else:
            least = _STEPS_OF_THE_TIMER * calibration.step_seconds * calibration.is_coarse
        self._spins = max(1, math.ceil(least / calibration.spin_seconds))
        waking = Span(calibration.spin(SPIN_STEPS), timed=self._has_timestamps)
        measured = Span(calibration.spin(SPIN_STEPS * self._spins), timed=self._has_timestamps)
        self.submit: Submit = [waking, measured]
        steps = int(SPIN_STEPS * _LOAD_SECONDS / calibration.spin_seconds)
        self.load: Submit = [Span(calibration.spin(steps))]

    def reading(self, times: Times) -> float:
        """The seconds of one spin, or infinity if the timestamps failed."""
        if self._has_timestamps:
            seconds = self._calibration.seconds([times])[-1] / self._spins
        else:
            seconds = times.wall / (self._spins + 1)
        return seconds if seconds > 0 else math.inf
