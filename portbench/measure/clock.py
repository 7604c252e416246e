"""Times runs with GPU timestamps, for as long as they agree with the wall clock."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from portbench.devices.interface import (
    MOST_PASSES,
    Batch,
    Call,
    Command,
    NewBuffer,
    Read,
    Span,
    Submit,
    Times,
)
from portbench.measure.warmer import ClockWarmer
from portbench.measure.workspace import Workspace
from portbench.model.adapter import Adapter, Timer

_YARDSTICK_STEPS = 8192
_LOAD_SECONDS = 0.02
_CROSS_CHECK_SECONDS = 0.02
_CROSS_CHECK_RUNS = 4096
_CROSS_CHECK_TRIES = 8  # a busy host stretches the wall clock now and then
_LEAST_SHARE_OF_WALL = 0.7
_MOST_SHARE_OF_WALL = 1.05
# A wait may end on a whole millisecond, as it does on Metal. That is 2% of such a sample.
_WALL_SAMPLE_SECONDS = 0.05
_MOST_ITERATIONS: dict[Timer, int] = {"timestamps": 128, "wall": 8192}


@dataclass(frozen=True)
class Schedule:
    """What a round does. Only the runs are timed."""

    lead: Sequence[Command]
    between: Sequence[Command]  # before each run
    runs: Callable[[int], tuple[Sequence[Command], int]]  # commands, and how often to repeat them
    after: Sequence[Command] = ()
    reads: Sequence[Read] = ()


class Timing(NamedTuple):
    timer: Timer
    samples: list[float]  # seconds per run
    wall: float  # seconds per run, with all that is not timed
    reads: list[bytes]
    clock_held: bool = True


class Clock:
    def __init__(self, workspace: Workspace, adapter: Adapter) -> None:
        self._workspace, self._device = workspace, workspace.device
        self._period_ns = adapter.timestamp_period_ns or 0.0
        self.fallback_reason: str | None = "the adapter has no timestamp queries"
        if self._period_ns:
            self._state = workspace.new_name("spin")
            self._device.create({self._state: NewBuffer(4096)})
            self.fallback_reason = self._cross_check()
        has_clock = not adapter.software and not self.fallback_reason
        self._warmer = self._start_warmer() if has_clock else None

    @property
    def timer(self) -> Timer:
        return "wall" if self.fallback_reason else "timestamps"

    def sample_seconds(self, wanted: float) -> float:
        """How long a sample has to be for this clock to resolve it."""
        return max(wanted, _WALL_SAMPLE_SECONDS) if self.timer == "wall" else wanted

    def most_iterations(self, schedule: Schedule) -> int:
        """A sample's runs go in one submit, so they have to fit its limit of passes."""
        one, two = (_passes(_with_resets(schedule, runs)) for runs in (1, 2))
        fitting = (MOST_PASSES - one) // (two - one) + 1 if two > one else math.inf
        return int(max(min(_MOST_ITERATIONS[self.timer], fitting), 1))

    def sample(self, schedule: Schedule, iterations: int, count: int) -> Timing:
        """Takes `count` samples, each the mean of `iterations` runs, in one batch."""
        timing = self._by_timestamps(schedule, iterations, count) if self.timer != "wall" else None
        if timing and self._warmer and not timing.clock_held and self._warmer.restore():
            timing = self._by_timestamps(schedule, iterations, count)
        return timing or self._by_wall(schedule, iterations, count)

    def _by_timestamps(self, schedule: Schedule, iterations: int, count: int) -> Timing | None:
        """None if the timestamps cannot be right."""
        if schedule.between:
            sample = [Span(schedule.between), Span(*schedule.runs(1), timed=True)] * iterations
        else:
            sample = [Span(*schedule.runs(iterations), timed=True)]
        timed = _submits([Span(schedule.lead), *sample * count])
        yardstick = [self._yardstick()] if self._warmer else []
        submits = [*yardstick, *timed, *yardstick, *_submits([Span(schedule.after)])]
        completed = self._device.submit(Batch(submits, schedule.reads))
        times = completed.times[len(yardstick) :][: len(timed)]
        seconds, wall = self._seconds(times), sum(each.wall for each in times)
        if min(seconds) <= 0 or sum(seconds) > wall * _MOST_SHARE_OF_WALL:
            return None
        samples = np.reshape(seconds, (count, -1)).sum(axis=1) / iterations
        held = True
        if self._warmer:
            around = completed.times[0], completed.times[1 + len(timed)]
            held = self._warmer.is_held(*map(self._yardstick_seconds, around))
        per_run = wall / (count * iterations)
        return Timing("timestamps", samples.tolist(), per_run, completed.reads, held)

    def _by_wall(self, schedule: Schedule, iterations: int, count: int) -> Timing:
        """Resets cannot be left out of a submit, so a submit of the resets alone is subtracted."""
        control = [[Span(schedule.between, iterations)]] if schedule.between else []
        sample = [*control, [_with_resets(schedule, iterations)]]
        lead = _submits([Span(schedule.lead)])
        submits = [*lead, *sample * count, *_submits([Span(schedule.after)])]
        completed = self._device.submit(Batch(submits, schedule.reads))
        walls = [each.wall for each in completed.times[len(lead) :][: len(sample) * count]]
        totals = walls[len(control) :: len(sample)]
        resets = min(walls[::2]) if control else 0.0
        samples = [(total - resets if total > resets else total) / iterations for total in totals]
        return Timing("wall", samples, sum(walls) / (count * iterations), completed.reads)

    def _seconds(self, times: Iterable[Times]) -> list[float]:
        return [
            (end - begin) * self._period_ns * 1e-9 if begin else 0.0
            for each in times
            for begin, end in each.ticks
        ]

    def _spin(self, steps: int) -> list[Command]:
        return [self._workspace.call("spin", [16], [steps], state=self._state)]

    def _cross_check(self) -> str | None:
        """Times a load that is long enough to hide the cost of a submit, with both clocks."""
        spin = self._spin(_YARDSTICK_STEPS)
        self._workspace.run(spin)  # the first run compiles
        runs, tries = 1, 0
        while tries < _CROSS_CHECK_TRIES:
            (times,) = self._device.submit(Batch([[Span(spin, runs, timed=True)]])).times
            (seconds,), wall = self._seconds([times]), times.wall
            if wall < _CROSS_CHECK_SECONDS and runs < _CROSS_CHECK_RUNS:
                runs *= 2
            elif _LEAST_SHARE_OF_WALL <= seconds / wall <= _MOST_SHARE_OF_WALL:
                return None
            else:
                tries += 1
        return f"timestamps gave {seconds * 1e3:.1f} ms where the wall clock gave {wall * 1e3:.1f}"

    def _yardstick(self) -> Submit:
        """The first of its two runs wakes the GPU."""
        return [Span(self._spin(_YARDSTICK_STEPS), timed=True)] * 2

    def _yardstick_seconds(self, times: Times) -> float:
        seconds = self._seconds([times])[-1]
        return seconds if seconds > 0 else math.inf

    def _start_warmer(self) -> ClockWarmer:
        def yardstick_after(*loads: Submit) -> float:
            batch = Batch([*loads, self._yardstick()])
            return self._yardstick_seconds(self._device.submit(batch).times[-1])

        first = yardstick_after()
        load = [Span(self._spin(int(_YARDSTICK_STEPS * _LOAD_SECONDS / first)))]
        return ClockWarmer(first, lambda: yardstick_after(load))


def _with_resets(schedule: Schedule, runs: int) -> Span:
    if schedule.between:
        return Span([*schedule.between, *schedule.runs(1)[0]], runs)
    return Span(*schedule.runs(runs))


def _passes(span: Span) -> int:
    """Neighbouring calls share a pass, and so do neighbouring copies."""
    are_calls = [isinstance(command, Call) for command in span.commands]
    once = len(list(itertools.groupby(are_calls)))
    joins = span.repeats - 1 if are_calls and are_calls[0] == are_calls[-1] else 0
    return once * span.repeats - joins


def _submits(spans: Iterable[Span]) -> list[Submit]:
    """As few as the limit of passes allows."""
    submits: list[list[Span]] = []
    room = 0
    for span in spans:
        if passes := _passes(span):
            if passes > room:
                submits.append([])
                room = MOST_PASSES
            submits[-1].append(span)
            room -= passes
    return list(submits)
