"""Finds what a device's two clocks can resolve, and whether its timestamps can be believed."""

import math
import statistics
from collections.abc import Iterable

from portbench.devices.interface import Batch, Command, Completed, Device, NewBuffer, Span, Times
from portbench.measure.workspace import Workspace
from portbench.model.adapter import Adapter, Timer

SPIN_STEPS = 8192

_PROBES = 7
_CROSS_CHECK_SECONDS = 0.02
_CROSS_CHECK_WAITS = 5
_CROSS_CHECK_RUNS = 2**14
_CROSS_CHECK_TRIES = 8  # a busy host stretches the wall clock now and then
_LEAST_SHARE_OF_WALL = 0.7
MOST_SHARE_OF_WALL = 1.05
_COARSE_SECONDS = 5e-6
# A wait may end on a whole millisecond, as it does on Metal. That is 2% of such a sample.
_WALL_SAMPLE_SECONDS = 0.05
_WAITS_IN_A_SAMPLE = 50
_LONGEST_SAMPLE_SECONDS = 1.0  # some systems reset the GPU at 2


def submit_shown(device: Device, batch: Batch) -> Completed:
    """A hidden tab is slowed, so whatever it has timed is void, and is taken again."""
    while (completed := device.submit(batch)).hidden:
        device.wait_until_shown()
    return completed


class Calibration:
    def __init__(self, workspace: Workspace, adapter: Adapter) -> None:
        self._workspace = workspace
        self._tick_seconds = (adapter.timestamp_period_ns or 0.0) * 1e-9
        self._stamps: set[int] = set()
        self._state = workspace.new_name("spin")
        workspace.device.create({self._state: NewBuffer(4096)})
        workspace.run(self.spin(1))  # the first run compiles

        probes = self._timed(self.spin(1), submits=_PROBES)  # these also show the timestamps' step
        # What waiting for a submit adds. In a browser that is anything from 1 to 100 ms.
        self.wait_seconds = statistics.median(x.wall for x in probes) if adapter.in_browser else 0
        self.spin_seconds = 0.0  # roughly, for SPIN_STEPS
        self.fallback_reason = self._cross_check()
        # Browsers round timestamps, Chrome to 65.5 us. All of them then lie on one grid.
        first = min(self._stamps, default=0)
        self.step_seconds = math.gcd(*(x - first for x in self._stamps)) * self._tick_seconds

    @property
    def timer(self) -> Timer:
        return "wall" if self.fallback_reason else "timestamps"

    @property
    def is_coarse(self) -> bool:
        return self.timer == "timestamps" and self.step_seconds > _COARSE_SECONDS

    @property
    def wall_sample_seconds(self) -> float:
        wanted = max(_WALL_SAMPLE_SECONDS, _WAITS_IN_A_SAMPLE * self.wait_seconds)
        return min(wanted, _LONGEST_SAMPLE_SECONDS)

    def spin(self, steps: int) -> list[Command]:
        """A chain of arithmetic, whose time depends on nothing but the GPU's clock."""
        return [self._workspace.call("spin", [16], [steps], state=self._state)]

    def seconds(self, times: Iterable[Times]) -> list[float]:
        """Of each timed span. One whose start was never written is NaN."""
        return [
            (end - begin) * self._tick_seconds if begin else math.nan
            for each in times
            for begin, end in each.ticks
        ]

    def _timed(self, commands: list[Command], runs: int = 1, submits: int = 1) -> list[Times]:
        span = Span(commands, runs, timed=self._tick_seconds > 0)
        times = submit_shown(self._workspace.device, Batch([[span]] * submits)).times
        self._stamps.update(x for each in times for pair in each.ticks for x in pair if x)
        return times

    def _cross_check(self) -> str | None:
        """Times a load that is long enough to hide the cost of a submit, with both clocks."""
        least = max(_CROSS_CHECK_SECONDS, _CROSS_CHECK_WAITS * self.wait_seconds)
        runs, tries = 1, 0
        while tries < _CROSS_CHECK_TRIES:
            (times,) = self._timed(self.spin(SPIN_STEPS), runs)
            seconds, wall = max([0.0, *self.seconds([times])]), times.wall
            self.spin_seconds = max(wall / runs, 1e-6)
            if wall < min(least, _LONGEST_SAMPLE_SECONDS) and runs < _CROSS_CHECK_RUNS:
                runs *= 2
            elif not self._tick_seconds:
                return "the adapter has no timestamp queries"
            elif wall and _LEAST_SHARE_OF_WALL <= seconds / wall <= MOST_SHARE_OF_WALL:
                return None
            else:
                tries += 1
        return f"timestamps gave {seconds * 1e3:.1f} ms where the wall clock gave {wall * 1e3:.1f}"
