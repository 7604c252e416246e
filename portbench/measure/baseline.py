"""Makes the baseline's output the reference, where a declaration has none."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from portbench.errors import CaseFailure, Shortage
from portbench.model.adapter import Adapter
from portbench.model.fields import Array
from portbench.model.job import Job
from portbench.model.mismatch import mismatch
from portbench.model.reference import bounds_around
from portbench.model.resources import Memory, poison
from portbench.plan.cases import baseline_candidate
from portbench.plan.problem import Problem

_RUNS = 3

log = logging.getLogger(__name__)


class Unrepeatable(Shortage):
    """The baseline ran and wrote, but something else each time."""


class Baseline:
    """Of one problem on one adapter. Once it has failed, it is not run again for each case."""

    def __init__(self, problem: Problem, adapter: Adapter) -> None:
        self.problem, self._adapter = problem, adapter
        self._candidate = baseline_candidate(problem, adapter)
        self._failure = self._candidate.failure

    def bounds_for(
        self, job: Job, run: Callable[[Job], Mapping[str, Array]], timed: bool
    ) -> dict[str, tuple[Array, Array]]:
        """Raises what the job's row should say if there is no reference."""
        model = self._candidate.job
        if model and not self._failure:
            try:
                return reference_from(self.problem, lambda: run(model))
            except CaseFailure as failure:
                self._failure = failure
        cause, is_baseline = self._failure, model is not None and job.steps == model.steps
        assert cause is not None
        if is_baseline and not timed and isinstance(cause, Unrepeatable):
            # Its order may be free, as in an append. The emulator tells that from a race.
            log.warning("on %s, %s", self._adapter.name, cause)
            return {}
        if is_baseline or isinstance(cause, Shortage):
            raise cause
        first_line = str(cause).strip().partition("\n")[0]
        raise Shortage(
            f"there is no reference, since the baseline, {self._candidate.case.variant}, did not "
            f"run ({cause.status}: {first_line})"
        )


def reference_from(
    problem: Problem, run: Callable[[], Mapping[str, Array]]
) -> dict[str, tuple[Array, Array]]:
    """The bounds of each output. Raises Shortage where they could not tell right from wrong."""
    baseline, memories = problem.kernel.variants[0].name, problem.memories
    first = run()
    if _is_untouched(problem, first):
        raise Shortage(
            f"the baseline, {baseline}, changed no output, so there is nothing to check; "
            "see to its grid, its uniforms and its inputs"
        )
    bounds = {
        name: bounds_around(values, memories[name], problem.kernel.tolerance)
        for name, values in first.items()
    }
    for _ in range(_RUNS - 1):
        for name, values in run().items():
            if found := mismatch(values, *bounds[name]):
                raise Unrepeatable(
                    f"the baseline, {baseline}, does not repeat itself, so it is no reference: "
                    + found.describe(name, memories[name])
                )
    return bounds


def _is_untouched(problem: Problem, outputs: Mapping[str, Array]) -> bool:
    starts = {name: _blank(problem.memories[name]) for name in outputs}
    if any(problem.memories[name].start == "data" for name in outputs):
        for name, part, offset, values in problem.pieces():
            if part == "data" and name in starts:
                first = offset * values.itemsize
                starts[name][first : first + values.nbytes] = values.view(np.uint8)
    return all(np.array_equal(starts[name], each.view(np.uint8)) for name, each in outputs.items())


def _blank(memory: Memory) -> Array:
    contents = poison(memory.element, memory.padded_count).view(np.uint8)
    if memory.start == "zero":
        contents[: memory.count * memory.element.itemsize] = 0
    return contents
