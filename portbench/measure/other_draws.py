"""Holds a configuration to the baseline on each ordinary draw of made-up inputs, besides the one
that is timed. One draw may well hide a difference, such as in a branch that it does not take."""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from portbench.errors import CaseFailure
from portbench.measure.baseline import Baseline, WroteNothing
from portbench.measure.outcome import Outcome
from portbench.model.adapter import Adapter
from portbench.model.job import Job
from portbench.model.kernel import Draw
from portbench.plan.cases import plan_job
from portbench.plan.problem import JobKey, Problem

_Verify = Callable[[Problem, Job], Outcome]
_BaselineOf = Callable[[Problem], Baseline]

log = logging.getLogger(__name__)


class OtherDraws:
    """Of one problem on one adapter. A draw may be gigabytes, so while it is loaded it serves every
    configuration that has been planned."""

    def __init__(self, problem: Problem, adapter: Adapter, reference: Job | None) -> None:
        self.problem, self._adapter = problem, adapter
        self._reference = reference
        self._outcomes: dict[JobKey, Outcome] = {}
        self._unjudged: set[Problem] = set()

    def is_due(self, job: Job) -> bool:
        """The baseline need not agree with itself."""
        is_reference = self._reference is not None and job.steps == self._reference.steps
        return id(job) in self.problem.planned and not is_reference

    def outcome(self, job: Job, verify: _Verify, baseline_of: _BaselineOf) -> Outcome:
        _, configuration = self.problem.planned[id(job)]
        if configuration not in self._outcomes:
            self._check(verify, baseline_of)
        return self._outcomes[configuration]

    def _check(self, verify: _Verify, baseline_of: _BaselineOf) -> None:
        planned = (each for job, each in self.problem.planned.values() if self.is_due(job))
        waiting = [each for each in dict.fromkeys(planned) if each not in self._outcomes]
        for draw, drawn in self.problem.draws[1:]:
            for each in () if draw.is_extreme else waiting:
                if each in self._outcomes or drawn in self._unjudged:
                    continue
                outcome = self._verify(drawn, each, verify)
                if cause := baseline_of(drawn).failure:
                    self._pass_over(draw, drawn, cause)
                elif outcome.status != "ok":
                    reason = f"with {draw.name}: {outcome.reason}"
                    self._outcomes[each] = replace(outcome, reason=reason)
        for each in waiting:
            self._outcomes.setdefault(each, Outcome())

    def _verify(self, drawn: Problem, each: JobKey, verify: _Verify) -> Outcome:
        variant = drawn.kernel.variant(each.variant)
        try:
            job = plan_job(drawn, variant, dict(each.tuning), self._adapter, each.checks)
        except CaseFailure as failure:
            return Outcome.of(failure)
        return verify(drawn, job)

    def _pass_over(self, draw: Draw, drawn: Problem, cause: CaseFailure) -> None:
        self._unjudged.add(drawn)
        if not isinstance(cause, WroteNothing):  # as it is meant to, in an early return
            log.warning(
                "nothing was compared with %s: %s", draw.name, str(cause).partition("\n")[0]
            )
