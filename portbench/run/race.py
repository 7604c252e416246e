"""Measures rivals in interleaved, shuffled rounds, so that drift hits all of them alike."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from portbench import protocol
from portbench.analysis.statistics import MIN_ROUNDS, relative_noise, round_medians
from portbench.job import Job
from portbench.kernel import ceil_div
from portbench.protocol import Outcome
from portbench.records import History, Round, Verdict, show_params
from portbench.run.bench import Bench
from portbench.run.journal import Journal
from portbench.run.plan import Candidate
from portbench.run.problem import Problem
from portbench.run.selection import Options

# Told what is under way, and how much of it is done, from 0 to 1.
Progress = Callable[[str, float], None]

# Windows resets a GPU after 2 s in one dispatch, and some Linux drivers do too.
_LONGEST_SAFE_RUN = 1.5
_RETRIED = ("skipped", "crashed", "timeout")  # on resuming, since their cause may be gone
_LONG_SAMPLE = 0.008  # one such sample a round is enough


def no_progress(_text: str, _done: float) -> None:
    pass


@dataclass(frozen=True)
class Pace:
    sample_seconds: float = 0.0015
    samples: int = 3
    max_rounds: int = 30
    seconds_per_case: float = 0.1  # the budget for rounds beyond the minimum
    noise_target: float = 0.003  # half the interval's width, over the median


QUICK_PACE = Pace(sample_seconds=0.001, samples=1, max_rounds=MIN_ROUNDS)


@dataclass
class Entrant:
    history: History
    trial: Callable[[float], Outcome]  # given the seconds that one sample should take
    measure: Callable[[int, int], Outcome]  # given iterations and samples
    job: Job | None = None
    iterations: int = 0
    samples: int = 0


def enter(
    candidates: Sequence[Candidate],
    bench: Bench,
    problem: Problem,
    options: Options,
    journal: Journal,
) -> list[Entrant]:
    """Records the cases, and returns those that still have to be measured."""
    timeout = options.case_timeout
    patient = bench.adapter.software or options.timeout is not None
    longest_run = None if patient else _LONGEST_SAFE_RUN

    def entrant(history: History, job: Job) -> Entrant:
        return Entrant(
            history,
            lambda seconds: bench.run(problem, protocol.Trial(job, seconds, longest_run), timeout),
            lambda runs, samples: bench.run(problem, protocol.Measure(job, runs, samples), timeout),
            job,
        )

    entrants = []
    for candidate in candidates:
        history = journal.enter(candidate.case)
        if history.status in _RETRIED and candidate.job:
            history.verdict = None
        if history.verdict is None and candidate.job is None:
            journal.add(Verdict(history.case.id, "skipped", candidate.skip_reason))
        if history.verdict is None and candidate.job:
            entrants.append(entrant(history, candidate.job))
    return entrants


def precompile(entrants: Sequence[Entrant], bench: Bench, options: Options) -> None:
    bench.precompile([entrant.job for entrant in entrants if entrant.job], options.case_timeout)


def race(
    entrants: Sequence[Entrant],
    journal: Journal,
    pace: Pace,
    progress: Progress = no_progress,
    *,
    first_round: int = 0,
    starts: int = 1,
) -> None:
    """Runs the rounds that fall to one of `starts` starts of the worker."""
    if not entrants:
        return
    case = entrants[0].history.case
    title = f"{case.kernel} {show_params(case.sizes)}"
    for position, entrant in enumerate(entrants):
        if not entrant.iterations:
            progress(f"{title}: verifying", position / len(entrants) / 2)
            qualify(entrant, journal, pace)

    least = ceil_div(MIN_ROUNDS, starts)
    started = time.monotonic()
    budget = pace.seconds_per_case * len(entrants) / starts
    for done in range(max(least, pace.max_rounds // starts)):
        running = [entrant for entrant in entrants if entrant.history.verdict is None]
        spent = (time.monotonic() - started) / budget
        if done >= least and (spent >= 1 or all(_settled(e, pace) for e in running)):
            break
        random.Random(f"{case.seed} {first_round + done}").shuffle(running)
        progress(f"{title}: timing", 0.5 + min(done / least, spent, 1) / 2)
        for entrant in running:
            run_round(entrant, first_round + done, journal)


def close(entrants: Sequence[Entrant], journal: Journal) -> None:
    for entrant in entrants:
        if entrant.history.verdict is None:
            journal.add(Verdict(entrant.history.case.id, "ok"))


def qualify(entrant: Entrant, journal: Journal, pace: Pace) -> None:
    """Verifies an entrant and sizes its rounds, or closes its case."""
    outcome = entrant.trial(pace.sample_seconds)
    if outcome.status != "ok":
        journal.add(_ending(entrant, outcome))
        return
    sample_seconds = outcome.iterations * outcome.samples[0]
    entrant.iterations = outcome.iterations
    entrant.samples = pace.samples if sample_seconds < _LONG_SAMPLE else 1


def run_round(entrant: Entrant, number: int, journal: Journal) -> None:
    outcome = entrant.measure(entrant.iterations, entrant.samples)
    if outcome.status != "ok":
        journal.add(_ending(entrant, outcome))
        return
    journal.add(
        Round(
            case=entrant.history.case.id,
            round=number,
            worker=outcome.worker,
            timer=outcome.timer,
            iterations=outcome.iterations,
            samples=tuple(float(f"{seconds:.6g}") for seconds in outcome.samples),
            subgroup_size=outcome.subgroup_size,
        )
    )


def _ending(entrant: Entrant, outcome: Outcome) -> Verdict:
    case = entrant.history.case.id
    return Verdict(case, outcome.status, outcome.reason, unjudged=outcome.unjudged)


def _settled(entrant: Entrant, pace: Pace) -> bool:
    return relative_noise(list(round_medians(entrant.history).values())) <= pace.noise_target
