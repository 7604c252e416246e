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

from portbench.analysis.statistics import MIN_ROUNDS, median_seconds
from portbench.errors import Skip, UnavailableError, UsageError
from portbench.kernel import Variant
from portbench.records import History, Purpose, Verdict, show_params
from portbench.run.bench import Bench, OutOfTime
from portbench.run.build import exceeded_limit, plan_launch
from portbench.run.ceiling import measure_ceiling
from portbench.run.heat import Heat
from portbench.run.journal import Journal
from portbench.run.plan import Candidate, plan_candidate, plan_problems
from portbench.run.problem import Problem
from portbench.run.race import Pace, Progress, enter, no_progress, precompile, qualify, run_round
from portbench.run.runner import benches
from portbench.run.selection import Options, Selection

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
    history: History | None = None
    round_cost: float = 0.0  # wall seconds

    @property
    def seconds(self) -> float:
        assert self.history is not None
        return median_seconds(self.history)


def tune_selection(
    selection: Selection,
    options: Options,
    journal: Journal,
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

    with contextlib.closing(benches(selection, options, journal)) as opened:
        for bench, adapters_left in opened:
            adapter_end = share_until(end, adapters_left)
            problems = plan_problems(selection, bench.adapter, options, first_defaults=True)
            if options.ceiling and adapter_end - time.monotonic() > _LEAST_FOR_CEILING:
                measure_ceiling(problems, bench, options, journal, progress, may_sweep=False)
            for done, problem in enumerate(problems):
                deadline = share_until(adapter_end, len(problems) - done)
                _Search(selection, problem, bench, options, journal, progress).run(deadline)
            if time.monotonic() > end:
                break
    if not any(h.verdict and h.case.purpose != "ceiling" for h in journal.histories):
        raise UnavailableError(f"a budget of {budget:g} s ended before any candidate was measured")


@dataclass
class _Search:
    selection: Selection
    problem: Problem
    bench: Bench
    options: Options
    journal: Journal
    progress: Progress

    def run(self, deadline: float) -> None:
        points = self._space()
        self._recall(points)
        self.bench.deadline = deadline
        with contextlib.suppress(OutOfTime):
            self._screen(points, deadline)
        if untried := sum(point.history is None for point in points):
            log.warning(
                "%s on %s: the budget left %d of %d candidates untried; --resume goes on from here",
                show_params(self.problem.sizes),
                self.bench.adapter.name,
                untried,
                len(points),
            )
        with contextlib.suppress(OutOfTime):
            self._final(_finalists(points), deadline)
        if not self._finals(self.journal.histories):
            for history in self._finals(self.journal.inherited):
                self.journal.enter(history.case)

    def _finals(self, histories: list[History]) -> list[History]:
        """The latest final of this problem that got as far as a time."""
        wanted = ("final", self.bench.adapter.key, self.problem.kernel.name, self.problem.sizes)
        finals = [
            h
            for h in histories
            if h.timed and (h.case.purpose, h.case.adapter, h.case.kernel, h.case.sizes) == wanted
        ]
        return [h for h in finals if h.case.attempt == max(f.case.attempt for f in finals)]

    def _recall(self, points: list[_Point]) -> None:
        """Takes over what the run that is being resumed has screened."""
        screened = [
            (history.case.variant, history.case.tuning)
            for history in self.journal.inherited
            if history.verdict and history.case.purpose == "screen"
        ]
        for point in points:
            if (point.variant.name, point.tuning) in screened:
                case = self._candidate(point, "screen").case
                if any(h.verdict and h.case.id == case.id for h in self.journal.inherited):
                    point.history = self.journal.enter(case)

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
        return exceeded_limit(launch, self.bench.adapter.limits) is None

    def _candidate(self, point: _Point, purpose: Purpose, attempt: int = 0) -> Candidate:
        return plan_candidate(
            self.problem,
            point.variant,
            point.tuning,
            self.bench.adapter,
            self.options.checks[0],
            purpose,
            attempt,
        )

    def _screen(self, points: list[_Point], deadline: float) -> None:
        most_reserved = _MOST_FOR_FINAL * (deadline - time.monotonic())
        title = f"{self.problem.kernel.name} {show_params(self.problem.sizes)}: searching"
        while batch := _most_promising(points)[: self.bench.compile_batch]:
            costs = [point.round_cost for point in _finalists(points)]
            reserve = 2 * (MIN_ROUNDS + 2) * max(costs, default=0) * len(costs)
            # The bench's own deadline would stop the worker, which the final needs.
            stop = deadline - min(max(reserve, most_reserved / 8), most_reserved)
            if time.monotonic() > stop:
                return
            self.progress(title, sum(point.history is not None for point in points) / len(points))
            candidates = [self._candidate(point, "screen") for point in batch]
            entrants = enter(candidates, self.bench, self.problem, self.options, self.journal)
            precompile(entrants, self.bench, self.options)
            waiting = {entrant.history.case.id: entrant for entrant in entrants}
            for point, candidate in zip(batch, candidates, strict=True):
                if time.monotonic() > stop:
                    return
                if entrant := waiting.get(candidate.case.id):
                    qualify(entrant, self.journal, _SCREEN_PACE)
                    started = time.monotonic()
                    if entrant.history.verdict is None:
                        run_round(entrant, 0, self.journal)
                    if entrant.history.verdict is None:
                        self.journal.add(Verdict(candidate.case.id, "ok"))
                    point.round_cost = time.monotonic() - started
                point.history = self.journal.enter(candidate.case)

    def _final(self, finalists: list[_Point], deadline: float) -> None:
        attempt = 1 + max((h.case.attempt for h in self.journal.inherited), default=-1)
        candidates = [self._candidate(point, "final", attempt) for point in finalists]
        spare = (deadline - time.monotonic()) / 2 / max(1, len(finalists))
        pace = Pace(seconds_per_case=min(max(spare, 1e-3), Pace.seconds_per_case))
        heat = Heat(candidates, self.bench, self.problem, self.options, self.journal, pace)
        heat.run(self.progress)


def _timed(points: list[_Point]) -> list[_Point]:
    timed = [point for point in points if point.history and point.history.timed]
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

    return sorted((point for point in points if point.history is None), key=guess)
