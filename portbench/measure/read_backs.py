"""Makes what a recorded program read back the reference, and its own shaders that of the rest."""

import functools
from collections.abc import Callable, Mapping

from portbench.errors import CaseFailure, Shortage
from portbench.measure.baseline import Baseline
from portbench.measure.checker import Checker
from portbench.measure.outcome import Outcome
from portbench.model.adapter import Adapter
from portbench.model.chain import SHORTEN_IT, WIDEN_IT
from portbench.model.fields import Array
from portbench.model.job import Job
from portbench.plan.needs import SHAPED, is_as_told
from portbench.plan.problem import Problem

_ASK_VERIFY = ". `verify` tells whether that is a fault"


class ReadBacks(Baseline):
    """The recorded shaders are held to the read-backs alone, if there are any. A changed shader
    has to leave the same everywhere else too."""

    confirms_untimed = True

    def __init__(self, problem: Problem, adapter: Adapter) -> None:
        super().__init__(problem, adapter)
        assert problem.kernel.chain
        self._chain, self._adapter = problem.kernel.chain, adapter
        self._left = {name for name, end in self._chain.ends.items() if end.recorded is None}
        ends = {name: end for name, end in self._chain.ends.items() if end.has_atomics}
        self._expected = {name: x.recorded for name, x in ends.items() if x.recorded is not None}
        self.excuses = {name: functools.partial(self._is_only_reordered, name) for name in ends}

    def _is_only_reordered(self, name: str, values: Array) -> bool:
        end, expected = self._chain.ends[name], self._expected.get(name)
        is_same = expected is not None and end.holds_the_same(expected, values)
        return is_same and self._chain.is_unordered(name)

    def _in_first_order(self, outputs: Mapping[str, Array]) -> dict[str, Array]:
        """The recorded shaders may append in another order each time that they run."""
        left = {name: x for name, x in outputs.items() if name in self._left}
        for name in left.keys() & self.excuses.keys():
            first = self._expected.setdefault(name, left[name])
            if first.tobytes() != left[name].tobytes() and self.excuses[name](left[name]):
                left[name] = first
        return left

    def _around(self, output: str, values: Array) -> tuple[Array, Array]:
        end = self._chain.ends.get(output)
        return end.around(values) if end else super()._around(output, values)

    def _is_recorded(self, job: Job) -> bool:
        return self.job is not None and job.steps == self.job.steps

    def covers(self, job: Job, checker: Checker) -> bool:
        has_all = self._left <= checker.outputs and not self._chain.uncompared
        return checker.has_reference and (has_all or self._is_recorded(job))

    def bounds_for(
        self, job: Job, run: Callable[[Job], Mapping[str, Array]], timed: bool
    ) -> dict[str, tuple[Array, Array]]:
        if self._chain.uncompared and not self._is_recorded(job):
            raise Shortage(self._chain.uncompared, SHORTEN_IT)
        if not self._chain.has_reference:
            return super().bounds_for(job, lambda x: self._in_first_order(run(x)), timed)
        if not self._left or self._is_recorded(job):
            return self._chain.bounds()
        if (model := self.job) and not self.failure:
            try:
                return self._chain.bounds() | self._reference_from(
                    lambda: self._in_first_order(run(model))
                )
            except CaseFailure as failure:
                self.failure = failure
        raise Shortage(f"what the program did not read back has no reference: {self.failure}")

    def confirm(self, job: Job, wrong: Outcome, verify: Callable[[Job], Outcome]) -> None:
        """Takes back the blame where another GPU may rightly differ from the recorded one."""
        end = self._chain.ends.get(str(wrong.output))
        if end is None or end.recorded is None:
            return super().confirm(job, wrong, verify)
        wrong.reason = f"it is not what the program read back: {wrong.reason}"
        if not is_as_told(job, self._adapter):
            wrong.status, wrong.reason = "skipped", f"{wrong.reason}. That may be since {SHAPED}"
        elif not end.is_exact and (
            self._is_recorded(job) or (self.job and verify(self.job).status == "wrong")
        ):
            own = "" if self._is_recorded(job) else ", and the recorded shaders differ too"
            rounding = ", or rounding that --tolerance could allow" if end.has_floats else ""
            wrong.reason, wrong.referral = f"{wrong.reason}{own}", f"{_ASK_VERIFY}{rounding}"
            wrong.status, wrong.unjudged, wrong.advice = "skipped", True, WIDEN_IT
        return None


def baseline_for(problem: Problem, adapter: Adapter) -> Baseline:
    return (ReadBacks if problem.kernel.chain else Baseline)(problem, adapter)
