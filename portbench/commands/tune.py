"""Searches a kernel's whole space within a time budget.

Each candidate is verified and timed once, the most promising first. The fastest few then race
afresh, so that the luck of that one timing does not pick the winner.
"""

import contextlib
import dataclasses
import logging
import random
import time
from dataclasses import dataclass

from portbench.commands.request import Request
from portbench.commands.run import open_runners
from portbench.errors import Skip, UnavailableError, UsageError
from portbench.measure.benchmark import Benchmark
from portbench.measure.ceiling import measure_ceiling
from portbench.measure.rounds import (
    Pace,
    Progress,
    enter,
    no_progress,
    precompile,
    qualify,
    run_round,
)
from portbench.measure.runner import OutOfTime, Runner
from portbench.model.kernel import Variant
from portbench.model.options import Options
from portbench.model.values import show_params
from portbench.plan.cases import Candidate, plan_candidate, plan_problems
from portbench.plan.jobs import plan_launch
from portbench.plan.needs import needs_past, stated_needs
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection
from portbench.results.estimates import MIN_ROUNDS, median_seconds
from portbench.results.recorder import Recorder
from portbench.results.records import Measurement, Purpose, Verdict

_FINALISTS = 8
_LEADERS_PER_VARIANT = 3
_PENALTY_PER_STEP = 0.03  # how much slower a candidate is guessed to be, per parameter changed
_SCREEN_PACE = Pace(samples=1)
_START_AND_EXIT_SECONDS = 1.0
_LEAST_TIMEOUT = 8.0
_LEAST_FOR_CEILING = 15.0  # seconds of budget
_MOST_FOR_FINAL = 0.4  # of the time that the search has

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Point:
    variant: Variant
    tuning: dict[str, int]
    measurement: Measurement | None = None
    round_cost: float = 0.0  # wall seconds

    @property
    def seconds(self) -> float:
        assert self.measurement is not None
        return median_seconds(self.measurement)


def tune_request(request: Request, budget: float, progress: Progress = no_progress) -> None:
    tune_selection(request.selection, request.options, request.recorder, budget, progress)
    request.save_outputs()


def tune_selection(
    selection: Selection,
    options: Options,
    recorder: Recorder,
    budget: float,
    progress: Progress = no_progress,
) -> None:
    """The budget covers set-up too, and is shared evenly among the adapters and sizes."""
    if len(options.checks) > 1:
        raise UsageError("`tune` takes one --checks setting; compare settings with `run`")
    end = time.monotonic() + budget - min(_START_AND_EXIT_SECONDS, budget / 4)

    # A hang has to end well within the budget, or it could not be told from the budget's own end.
    patience = min(max(budget / 4, _LEAST_TIMEOUT), options.default_timeout)
    options = dataclasses.replace(options, default_timeout=patience)

    def share_until(deadline: float, parts: int) -> float:
        return time.monotonic() + (deadline - time.monotonic()) / parts

    with contextlib.closing(open_runners(selection, options, recorder)) as opened:
        for runner, adapters_left in opened:
            adapter_end = share_until(end, adapters_left)
            problems = plan_problems(selection, runner.adapter, options, first_defaults=True)
            if options.ceiling and adapter_end - time.monotonic() > _LEAST_FOR_CEILING:
                measure_ceiling(problems, runner, options, recorder, progress, may_sweep=False)
            for done, problem in enumerate(problems):
                deadline = share_until(adapter_end, len(problems) - done)
                _Search(selection, problem, runner, options, recorder, progress).run(deadline)
            if time.monotonic() > end:
                break
    if not any(m.verdict and m.case.purpose != "ceiling" for m in recorder.measurements):
        raise UnavailableError(f"a budget of {budget:g} s ended before any candidate was measured")


@dataclass
class _Search:
    selection: Selection
    problem: Problem
    runner: Runner
    options: Options
    recorder: Recorder
    progress: Progress

    def run(self, deadline: float) -> None:
        points = self._space()
        self._recall(points)
        self.runner.deadline = deadline
        with contextlib.suppress(OutOfTime):
            self._screen(points, deadline)
        if untried := sum(point.measurement is None for point in points):
            log.warning(
                "%s on %s: the budget left %d of %d candidates untried; --resume goes on from here",
                show_params(self.problem.sizes) or self.problem.kernel.name,
                self.runner.adapter.name,
                untried,
                len(points),
            )
        with contextlib.suppress(OutOfTime):
            self._final(_finalists(points), deadline)
        if not self._finals(self.recorder.measurements):
            for measurement in self._finals(self.recorder.inherited):
                self.recorder.enter(measurement.case)

    def _finals(self, measurements: list[Measurement]) -> list[Measurement]:
        """The latest final of this problem that got as far as a time."""
        wanted = ("final", self.runner.adapter.key, self.problem.kernel.name, self.problem.sizes)
        finals = [
            m
            for m in measurements
            if m.timed and (m.case.purpose, m.case.adapter, m.case.kernel, m.case.sizes) == wanted
        ]
        return [m for m in finals if m.case.attempt == max(f.case.attempt for f in finals)]

    def _recall(self, points: list[_Point]) -> None:
        """Takes over what the run that is being resumed has screened."""
        screened = [
            (measurement.case.variant, measurement.case.tuning)
            for measurement in self.recorder.inherited
            if measurement.verdict and measurement.case.purpose == "screen"
        ]
        for point in points:
            if (point.variant.name, point.tuning) in screened:
                case = self._candidate(point, "screen").case
                if any(m.verdict and m.case.id == case.id for m in self.recorder.inherited):
                    point.measurement = self.recorder.enter(case)

    def _space(self) -> list[_Point]:
        """Prunes by the constraints alone, with nothing compiled. If none is left, one says why."""
        points = [
            _Point(variant, tuning)
            for variant in self.selection.variants
            for tuning in self.selection.configurations(variant, whole_space=True)
        ]
        viable = [point for point in points if self._is_viable(point)] or points[:1]
        random.Random(self.options.seed).shuffle(viable)
        return viable

    def _is_viable(self, point: _Point) -> bool:
        try:
            launch = plan_launch(self.problem, point.variant, point.tuning)
        except Skip:
            return False
        return not needs_past(stated_needs(launch), self.runner.adapter.limits)

    def _candidate(self, point: _Point, purpose: Purpose, attempt: int = 0) -> Candidate:
        return plan_candidate(
            self.problem,
            point.variant,
            point.tuning,
            self.runner.adapter,
            self.options.checks[0],
            purpose,
            attempt,
        )

    def _screen(self, points: list[_Point], deadline: float) -> None:
        most_reserved = _MOST_FOR_FINAL * (deadline - time.monotonic())
        title = f"{self.problem.kernel.name} {show_params(self.problem.sizes)}: searching"
        while batch := _most_promising(points)[: self.runner.compile_batch]:
            costs = [point.round_cost for point in _finalists(points)]
            reserve = 2 * (MIN_ROUNDS + 2) * max(costs, default=0) * len(costs)
            # The runner's own deadline would stop the worker, which the final needs.
            stop = deadline - min(max(reserve, most_reserved / 8), most_reserved)
            if time.monotonic() > stop:
                return
            self.progress(
                title, sum(point.measurement is not None for point in points) / len(points)
            )
            candidates = [self._candidate(point, "screen") for point in batch]
            timed_cases = enter(candidates, self.runner, self.problem, self.options, self.recorder)
            precompile(timed_cases, self.runner, self.options)
            waiting = {timed_case.measurement.case.id: timed_case for timed_case in timed_cases}
            for point, candidate in zip(batch, candidates, strict=True):
                if time.monotonic() > stop:
                    return
                if timed_case := waiting.get(candidate.case.id):
                    qualify(timed_case, self.recorder, _SCREEN_PACE)
                    started = time.monotonic()
                    if timed_case.measurement.verdict is None:
                        run_round(timed_case, 0, self.recorder)
                    if timed_case.measurement.verdict is None:
                        self.recorder.add(Verdict(candidate.case.id, "ok"))
                    point.round_cost = time.monotonic() - started
                point.measurement = self.recorder.enter(candidate.case)

    def _final(self, finalists: list[_Point], deadline: float) -> None:
        attempt = 1 + max((m.case.attempt for m in self.recorder.inherited), default=-1)
        candidates = [self._candidate(point, "final", attempt) for point in finalists]
        spare = (deadline - time.monotonic()) / 2 / max(1, len(finalists))
        pace = Pace(seconds_per_case=min(max(spare, 1e-3), Pace.seconds_per_case))
        benchmark = Benchmark(
            candidates, self.runner, self.problem, self.options, self.recorder, pace
        )
        benchmark.run(self.progress)


def _timed(points: list[_Point]) -> list[_Point]:
    timed = [point for point in points if point.measurement and point.measurement.timed]
    return sorted(timed, key=lambda point: point.seconds)


def _finalists(points: list[_Point]) -> list[_Point]:
    """The fastest few, and the fastest of those that `run` sweeps, to measure the gain against."""
    timed = _timed(points)
    defaults = [point for point in timed if point.variant.is_default(point.tuning)]
    return list(dict.fromkeys(timed[:_FINALISTS] + defaults[:1]))


def _most_promising(points: list[_Point]) -> list[_Point]:
    """The untried candidates: the defaults first, then those nearest to a fast one."""
    leaders: dict[str, list[tuple[float, dict[str, int]]]] = {}
    for point in _timed(points):
        leaders.setdefault(point.variant.name, []).append((point.seconds, point.tuning))

    def guess(point: _Point) -> tuple[bool, float]:
        guesses = [
            seconds * (1 + _PENALTY_PER_STEP * len(tuning.items() - point.tuning.items()))
            for seconds, tuning in leaders.get(point.variant.name, [])[:_LEADERS_PER_VARIANT]
        ]
        return not point.variant.is_default(point.tuning), min(guesses, default=0.0)

    return sorted((point for point in points if point.measurement is None), key=guess)
