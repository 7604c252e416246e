"""Emulates one configuration on every draw of a problem's inputs, and gathers what they show."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from portbench.devices.emulated import emulated_adapter
from portbench.errors import CaseFailure
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.job import Job, Place
from portbench.model.kernel import Draw
from portbench.plan.cases import baseline_job
from portbench.plan.problem import Problem
from portbench.verify.causes import SizeResult
from portbench.verify.configurations import PlannedConfiguration, job_on
from portbench.verify.emulation import Emulated, Emulation
from portbench.verify.families import OutOfRange, Race
from portbench.verify.gathering import Effort
from portbench.verify.guesses import Flow, guesses_behind
from portbench.verify.rule import Fault, Spread
from portbench.verify.severity import Instance

_MOST_KEPT_BYTES = 2**27  # of all the draws' inputs
_EXTREME_DRAWS_SHARE = 0.2  # of the time limit


class Trial(NamedTuple):
    """One configuration on one draw."""

    number: int  # among the draws
    draw: Draw
    problem: Problem
    job: Job
    emulated: Emulated

    def fault_like(self, fault: Fault) -> Fault | None:
        faults = (each for result in self.emulated.sizes.values() for each in result.faults)
        return next((each for each in faults if each.identity == fault.identity), None)


@dataclass(frozen=True)
class Examined:
    trials: Sequence[Trial]

    @property
    def ordinary(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.draw.is_extreme]

    @property
    def is_made_up(self) -> bool:
        return any(trial.draw.kernel.made_up for trial in self.trials)

    @property
    def executable(self) -> frozenset[Place]:
        """None unless some run came to its end."""
        finished = (each.emulated for each in self.trials if each.emulated.outputs)
        return frozenset().union(*(each.executable for each in finished))

    @property
    def executed(self) -> frozenset[Place]:
        return frozenset().union(*(each.emulated.executed for each in self.trials))

    @property
    def working(self) -> Trial | None:
        """The first ordinary trial in which the shader wrote something."""
        return next((trial for trial in self.ordinary if trial.emulated.wrote), None)

    @property
    def may_hang(self) -> bool:
        emulations = [trial.emulated for trial in self.ordinary]
        results = (result for each in emulations for result in each.sizes.values())
        waits = any(
            x.kind == "no-progress" and x.is_proven for each in results for x in each.faults
        )
        return waits or any(each.executed and not each.outputs for each in emulations)

    def at(self, size: int) -> Iterator[tuple[Trial, SizeResult]]:
        for trial in self.trials:
            if result := trial.emulated.sizes.get(size):
                yield trial, result

    def instance(self, trial: Trial, fault: Fault, gave_wrong_answer: bool) -> Instance:
        fault = replace(fault, spread=self._spread(trial, fault))
        if isinstance(fault, Race) and fault.is_of_stores and (flow := _flow(trial, fault)):
            fault = replace(fault, index_stores=flow.index_stores)
        guesses = guesses_behind(fault, trial.job, trial.draw.kernel.made_up)
        return Instance(fault, trial.draw, guesses, gave_wrong_answer)

    def _spread(self, trial: Trial, fault: Fault) -> Spread:
        judged = {size: x.faults for size, x in trial.emulated.sizes.items() if not x.shortage}
        lanes = [size for size, x in judged.items() if fault.identity in {y.identity for y in x}]
        tried = set(fault.tried or judged).intersection(judged)
        is_absent_at_some = bool(tried - set(lanes))
        flow = _flow(trial, fault) if isinstance(fault, OutOfRange) and len(tried) == 1 else None
        path = [fault.place, *(Place(call.file, call.line) for call in fault.calls)]
        reached = [
            each.fault_like(fault)
            for each in self.ordinary
            if (each.emulated.executable - each.emulated.executed).isdisjoint(path)
        ]
        return Spread(
            lanes=tuple(lanes) if is_absent_at_some or fault.unfilled_by else (),
            is_in_every_draw=all(reached),
            recurrences=tuple(filter(None, reached)),
            may_follow_size=flow is not None and flow.follows_subgroups,
        )


def _flow(trial: Trial, fault: Fault) -> Flow | None:
    return None if fault.step is None else Flow(fault, trial.job.passes[fault.step])


class Examiner:
    """Of one problem. Where nothing else is the reference, the baseline is."""

    def __init__(self, problem: Problem, sizes: Sequence[int], effort: Effort) -> None:
        self._problem, self._sizes, self._effort = problem, sizes, effort
        self._baselines: dict[Problem, tuple[Job | None, Emulated]] = {}
        self._emulations: dict[Problem, Emulation] = {}

    def examine(self, configuration: PlannedConfiguration, sizes: Sequence[int]) -> Examined:
        trials = []
        for number, (draw, problem) in enumerate(self._problem.draws):
            variant, tuning = configuration.variant.name, configuration.tuning
            if job := job_on(problem, variant, tuning) if number else configuration.job:
                emulated = self._emulate(draw, problem, job, sizes)
                trials.append(Trial(number, draw, problem, job, emulated))
                shortages = (each.shortage for each in emulated.sizes.values())
                if not draw.is_extreme and not emulated.outputs and any(shortages):
                    break  # the others would take as long to tell as little
        return Examined(trials)

    def _emulate(self, draw: Draw, problem: Problem, job: Job, sizes: Sequence[int]) -> Emulated:
        effort = self._effort
        if draw.is_extreme:
            effort = effort._replace(timeout=effort.timeout * _EXTREME_DRAWS_SHARE, is_brief=True)
        if problem is not self._problem:
            effort = effort._replace(is_further=True)
        run = functools.partial(
            self._emulation(problem).run, effort=effort, tolerance=problem.kernel.tolerance
        )
        if draw.is_extreme or self._problem.survey.reference != "baseline":
            return run(job, sizes)
        if problem not in self._baselines:
            self._baselines[problem] = None, Emulated({})
            for size in reversed(SUBGROUP_SIZES):
                with contextlib.suppress(CaseFailure):
                    model = baseline_job(problem, emulated_adapter(size))
                    suited = list(filter(model.suits, self._sizes)) or [size]
                    self._baselines[problem] = model, run(model, suited)
                    break
        its_job, baseline = self._baselines[problem]
        return baseline if job == its_job else run(job, sizes, baseline=baseline)

    def _emulation(self, problem: Problem) -> Emulation:
        if problem not in self._emulations:
            if (
                problem.footprint + sum(each.footprint for each in self._emulations)
                > _MOST_KEPT_BYTES
            ):
                self._emulations.clear()
            self._emulations[problem] = Emulation(problem)
        return self._emulations[problem]
