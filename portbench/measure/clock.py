"""Times runs with GPU timestamps, for as long as they agree with the wall clock."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from portbench.devices.interface import (
    MOST_PASSES,
    MOST_TIMED_SPANS,
    Batch,
    Call,
    Command,
    Read,
    Span,
    Submit,
    Times,
    spans_of,
)
from portbench.measure.calibration import MOST_SHARE_OF_WALL, Calibration, submit_shown
from portbench.measure.warmer import ClockHistory, ClockWarmer
from portbench.measure.workspace import Workspace
from portbench.measure.yardstick import Yardstick
from portbench.model.adapter import Adapter, Timer

_MOST_ITERATIONS, _MOST_IN_A_LONG_SAMPLE = 128, 8192
# Rounded timestamps are off by under a step, which is then 0.5% of a sample.
_STEPS_IN_A_SAMPLE = 200
# Where each run is timed alone, each is rounded up or down by chance. It takes more to even out.
_STEPS_IN_A_SAMPLE_OF_SPANS, _MOST_ROUNDED_SPANS = 800, 640
_MOST_SPANS = 16  # a pass of its own takes the host far longer to record than a short run takes


@dataclass(frozen=True)
class Schedule:
    """What a round does. Only the runs are timed."""

    lead: Sequence[Command]
    between: Sequence[Command]  # before each run
    runs: Callable[[int], tuple[Sequence[Command], int]]  # commands, and how often to repeat them
    after: Sequence[Command] = ()
    reads: Sequence[Read] = ()
    # One run, if only its named parts are timed. Its time is then their sum.
    parts: Sequence[tuple[str, Sequence[Command]]] = ()


class Timing(NamedTuple):
    timer: Timer
    samples: list[float]  # seconds per run
    wall: float  # seconds per run, with all that is not timed
    reads: list[bytes]
    clock_held: bool = True
    parts: Mapping[str, float] = {}  # seconds per run


class Clock:
    def __init__(
        self, workspace: Workspace, adapter: Adapter, history: ClockHistory | None = None
    ) -> None:
        self._device = workspace.device
        self._calibration = calibration = Calibration(workspace, adapter)
        self.timer, self.fallback_reason = calibration.timer, calibration.fallback_reason
        self.wait_seconds = calibration.wait_seconds
        self.step_ns = calibration.step_seconds * 1e9 if calibration.is_coarse else None
        self._yardstick = Yardstick(calibration)
        # By the wall clock a yardstick is dear, and only a browser's GPU may well be a phone's.
        is_watched = not adapter.software and (self.timer == "timestamps" or adapter.in_browser)
        self._warmer = self._start_warmer(history) if is_watched else None

    def sample_seconds(self, wanted: float, schedule: Schedule) -> float:
        """How long a sample has to be for this clock to resolve it."""
        if self.timer == "wall":
            return max(wanted, self._calibration.wall_sample_seconds)
        steps = (
            _STEPS_IN_A_SAMPLE_OF_SPANS
            if schedule.between or schedule.parts
            else _STEPS_IN_A_SAMPLE
        )
        return max(wanted, steps * (self.step_ns or 0) * 1e-9)

    def most_iterations(self, schedule: Schedule) -> int:
        """A sample's runs go in one submit, so they have to fit its limit of passes."""
        if schedule.parts:
            spans = _MOST_ROUNDED_SPANS if self.step_ns else _MOST_SPANS
            return max(spans // len(schedule.parts), 1)
        one, two = (_passes(_with_resets(schedule, runs)) for runs in (1, 2))
        fitting = (MOST_PASSES - one) // (two - one) + 1 if two > one else math.inf
        most = _MOST_IN_A_LONG_SAMPLE if self.timer == "wall" or self.step_ns else _MOST_ITERATIONS
        if schedule.between and self.timer == "timestamps":
            most = _MOST_ROUNDED_SPANS if self.step_ns else _MOST_SPANS
        return int(max(min(most, fitting), 1))

    def sample(self, schedule: Schedule, iterations: int, count: int) -> Timing:
        """Takes `count` samples, each the mean of `iterations` runs, in one batch."""
        timing = self._sample(schedule, iterations, count)
        if self._warmer and not timing.clock_held and self._warmer.restore():
            timing = self._sample(schedule, iterations, count)
        return timing

    def _sample(self, schedule: Schedule, iterations: int, count: int) -> Timing:
        if schedule.parts:
            timing = self._by_parts(schedule, iterations, count, self.timer)
            return timing or self._by_parts(schedule, iterations, count, "wall")  # type: ignore[return-value]
        timing = self._by_timestamps(schedule, iterations, count) if self.timer != "wall" else None
        return timing or self._by_wall(schedule, iterations, count)

    def _take(
        self, timed: Sequence[Submit], schedule: Schedule
    ) -> tuple[list[Times], list[bytes], bool]:
        """Returns the times of these submits, the reads, and whether the GPU's clock held."""
        yardstick = [self._yardstick.submit] if self._warmer else []
        submits = [*yardstick, *timed, *yardstick, *_submits([Span(schedule.after)])]
        completed = submit_shown(self._device, Batch(submits, schedule.reads))
        held = True
        if self._warmer:
            around = completed.times[0], completed.times[1 + len(timed)]
            held = self._warmer.is_held(*map(self._yardstick.reading, around))
        return completed.times[len(yardstick) :][: len(timed)], completed.reads, held

    def _by_timestamps(self, schedule: Schedule, iterations: int, count: int) -> Timing | None:
        """None if the timestamps cannot be right."""
        if schedule.between:
            sample = [Span(schedule.between), Span(*schedule.runs(1), timed=True)] * iterations
        else:
            sample = [Span(*schedule.runs(iterations), timed=True)]
        times, reads, held = self._take(_submits([Span(schedule.lead), *sample * count]), schedule)
        seconds = np.reshape(self._calibration.seconds(times), (count, -1))
        samples, wall = seconds.sum(axis=1) / iterations, sum(each.wall for each in times)
        # A run that is shorter than a rounded timestamp's step mostly reads as nothing.
        is_positive = (seconds >= 0 if self.step_ns else seconds > 0).all() and samples.all()
        rounding = len(times) * (self.step_ns or 0) * 1e-9
        if not is_positive or seconds.sum() > wall * MOST_SHARE_OF_WALL + rounding:
            return None
        return Timing("timestamps", samples.tolist(), wall / (count * iterations), reads, held)

    def _by_wall(self, schedule: Schedule, iterations: int, count: int) -> Timing:
        """Resets cannot be left out of a submit, so a submit of the resets alone is subtracted."""
        control = [[Span(schedule.between, iterations)]] if schedule.between else []
        sample = [*control, [_with_resets(schedule, iterations)]]
        lead = _submits([Span(schedule.lead)])
        times, reads, held = self._take([*lead, *sample * count], schedule)
        walls = [max(each.wall, 1e-6) for each in times[len(lead) :]]  # a browser's may read 0
        totals = walls[len(control) :: len(sample)]
        resets = min(walls[::2]) if control else 0.0
        samples = [(total - resets if total > resets else total) / iterations for total in totals]
        return Timing("wall", samples, sum(walls) / (count * iterations), reads, held)

    def _by_parts(
        self, schedule: Schedule, iterations: int, count: int, timer: Timer
    ) -> Timing | None:
        """None if the timestamps cannot be right. By the wall clock, each part is a submit."""
        run = spans_of(schedule.between)
        for name, commands in schedule.parts:
            run += [Span(commands, timed=True)] if name else spans_of(commands)
        spans = [*spans_of(schedule.lead), *run * (iterations * count)]
        is_wall = timer == "wall"
        submits = [[Span(x.commands)] for x in spans] if is_wall else _submits(spans)
        times, reads, held = self._take_in_batches(submits, schedule)
        wall = sum(each.wall for each in times)
        if is_wall:
            found = [max(x.wall, 1e-6) for x, span in zip(times, spans, strict=True) if span.timed]
        else:
            found = self._calibration.seconds(times)
        seconds = np.reshape(found, (count, iterations, -1)).mean(axis=1)
        rounding = len(found) * (self.step_ns or 0) * 1e-9
        is_sound = min(found) >= 0 and sum(found) <= wall * MOST_SHARE_OF_WALL + rounding
        if not (is_sound and seconds.sum(axis=1).all()):
            return None
        names = np.array([name for name, _ in schedule.parts if name])
        parts = {
            name: float(np.median(seconds[:, names == name].sum(axis=1)))
            for name in dict.fromkeys(names.tolist())
        }
        samples = seconds.sum(axis=1).tolist()
        return Timing(timer, samples, wall / (count * iterations), reads, held, parts)

    def _take_in_batches(
        self, timed: Sequence[Submit], schedule: Schedule
    ) -> tuple[list[Times], list[bytes], bool]:
        """As `_take`, for more timed spans than one batch holds."""
        step = MOST_TIMED_SPANS // MOST_PASSES - 1  # which leaves room for the yardstick
        *earlier, last = (timed[at : at + step] for at in range(0, len(timed), step))
        taken = [self._take(each, replace(schedule, after=(), reads=())) for each in earlier]
        taken.append(self._take(last, schedule))
        times = [each for its_times, _, _ in taken for each in its_times]
        return times, taken[-1][1], all(held for _, _, held in taken)

    def _start_warmer(self, history: ClockHistory | None) -> ClockWarmer:
        yardstick = self._yardstick

        def reading_after(*loads: Submit) -> float:
            completed = submit_shown(self._device, Batch([*loads, yardstick.submit]))
            return yardstick.reading(completed.times[-1])

        warmer = ClockWarmer(
            reading_after(), lambda: reading_after(yardstick.load), yardstick.tolerance, history
        )
        warmer.begin()
        return warmer


def _with_resets(schedule: Schedule, runs: int) -> Span:
    if schedule.between:
        return Span([*schedule.between, *schedule.runs(1)[0]], runs)
    return Span(*schedule.runs(runs))


def _passes(span: Span) -> int:
    """Neighbouring calls share a pass, and so do neighbouring copies and clears."""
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
