"""A heat: the rivals on one problem, whose rounds may span several starts of the worker."""

import contextlib
import random
from collections.abc import Sequence

from portbench.analysis.statistics import MIN_ROUNDS
from portbench.kernel import ceil_div
from portbench.run.bench import Bench
from portbench.run.journal import Journal
from portbench.run.plan import Candidate
from portbench.run.problem import Problem
from portbench.run.race import (
    QUICK_PACE,
    Entrant,
    Pace,
    Progress,
    close,
    enter,
    no_progress,
    precompile,
    race,
)
from portbench.run.selection import Options
from portbench.run.worker import Refused

# More rivals than a worker keeps pipelines for would be compiled again in every round.
_MOST_AT_ONCE, _MOST_AT_ONCE_IN_SOFTWARE = 128, 52


class Heat:
    def __init__(
        self,
        candidates: Sequence[Candidate],
        bench: Bench,
        problem: Problem,
        options: Options,
        journal: Journal,
        pace: Pace | None = None,
    ) -> None:
        self.problem = problem
        self._bench, self._options, self._journal = bench, options, journal
        self._pace = pace or (QUICK_PACE if options.quick else Pace())
        self._histories = [journal.enter(candidate.case) for candidate in candidates]
        self._entrants = enter(candidates, bench, problem, options, journal)

    @property
    def timed(self) -> bool:
        return any(history.timed for history in self._histories)

    def due(self, start: int, starts: int) -> list[Entrant]:
        """Those who race in this start. If one has to, all do, so that their rounds pair up."""
        running = [entrant for entrant in self._entrants if entrant.history.verdict is None]
        rounds = start * ceil_div(MIN_ROUNDS, starts)
        behind = any(e.history.starts < start or len(e.history.rounds) < rounds for e in running)
        return running if behind else []

    def run(self, progress: Progress = no_progress, start: int = 1, starts: int = 1) -> None:
        if due := self.due(start, starts):
            numbers = (number + 1 for history in self._histories for number in history.rounds)
            first = max([self._journal.first_round, *numbers])
            with contextlib.suppress(Refused):  # each rival will hear of it
                self._bench.load(self.problem)
            for field in self._fields(due, start):
                precompile(field, self._bench, self._options)
                race(field, self._journal, self._pace, progress, first_round=first, starts=starts)
        if start == starts:
            close(self._entrants, self._journal)

    def _fields(self, entrants: list[Entrant], start: int) -> list[list[Entrant]]:
        most = _MOST_AT_ONCE_IN_SOFTWARE if self._bench.adapter.software else _MOST_AT_ONCE
        count = ceil_div(len(entrants), most)
        if count > 1:
            random.Random(start).shuffle(entrants)
        return [entrants[offset::count] for offset in range(count)]
