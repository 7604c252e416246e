"""Makes the baseline's output the reference, where a declaration has none."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from portbench.errors import CaseFailure, Shortage, UsageError
from portbench.measure.checker import Checker, Excuse
from portbench.measure.outcome import Outcome
from portbench.model.adapter import Adapter
from portbench.model.fields import Array, bits_of, field_of, field_paths
from portbench.model.job import Job
from portbench.model.mismatch import mismatch
from portbench.model.reference import bounds_around, can_fail
from portbench.model.resources import Memory, poison
from portbench.plan.cases import baseline_job
from portbench.plan.problem import Problem

GIVE_IT_WORK = "give it work to do, with --set, --buffer and --groups"

_GLANCE = 4096  # elements, which nearly always spare a look at the rest
_RUNS = 3
_RUNS_BEFORE_BLAME = 20

log = logging.getLogger(__name__)


class Unrepeatable(Shortage):
    """The baseline ran and wrote, but something else each time."""

    def __init__(self, baseline: str, difference: str) -> None:
        super().__init__(
            f"the baseline, {baseline}, does not repeat itself, so it is no reference: {difference}"
        )


class WroteNothing(Shortage):
    def __init__(self, baseline: str) -> None:
        super().__init__(
            f"the baseline, {baseline}, changed no output, so there is nothing to check; "
            "see to its grid, its uniforms and its inputs",
            GIVE_IT_WORK,
        )


class Baseline:
    """Of one problem on one adapter. Once it has failed, it is not run again for each case."""

    confirms_untimed = False  # `verify` has the emulator to tell of a race

    def __init__(self, problem: Problem, adapter: Adapter) -> None:
        self.problem, self._name = problem, problem.kernel.variants[0].name
        self.job: Job | None = None
        self.failure: CaseFailure | None = None
        try:
            self.job = baseline_job(problem, adapter)
        except CaseFailure as failure:
            self.failure = failure
        self.is_vetted = False  # afterwards one run does, and `confirm` still precedes any blame
        self._is_confirmed = False
        self.excuses: dict[str, Excuse] = {}  # by output

    def _noted(self, outputs: Mapping[str, Array], timed: bool) -> Mapping[str, Array]:
        is_first, self.is_vetted = not self.is_vetted, True
        is_bland = (
            is_first
            and timed
            and all(
                _holds_only_zeros_or_nan(each[:end])
                for end in (_GLANCE, None)
                for each in outputs.values()
            )
        )
        if is_bland and not _is_untouched(self.problem, outputs):
            log.warning(
                "the baseline, %s, wrote only zeros or NaN, so to agree with it says little; "
                "see to its uniforms and its inputs",
                self._name,
            )
        return outputs

    def covers(self, job: Job, checker: Checker) -> bool:
        """Whether the checker has all the bounds that this job is held to."""
        return checker.has_reference

    def bounds_for(
        self, job: Job, run: Callable[[Job], Mapping[str, Array]], timed: bool
    ) -> dict[str, tuple[Array, Array]]:
        """Raises what the job's row should say if there is no reference."""
        model = self.job
        if model and not self.failure:
            try:
                runs = 1 if self.is_vetted else _RUNS
                return self._reference_from(lambda: self._noted(run(model), timed), runs)
            except CaseFailure as failure:
                self.failure = failure
        cause, is_baseline = self.failure, model is not None and job.steps == model.steps
        assert cause is not None
        if is_baseline and not timed and isinstance(cause, Unrepeatable):
            # Its order may be free, as in an append. The emulator tells that from a race.
            return {}
        if is_baseline or isinstance(cause, Shortage):
            raise cause
        first_line = str(cause).strip().partition("\n")[0]
        raise Shortage(
            f"there is no reference, since the baseline, {self._name}, did not "
            f"run ({cause.status}: {first_line})"
        )

    def confirm(self, job: Job, wrong: Outcome, verify: Callable[[Job], Outcome]) -> None:
        """Raises Unrepeatable. A racy baseline may well agree with itself a few times, so it runs
        some more before `job` is called wrong by it."""
        model = self.job
        if job == model:
            self.failure = Unrepeatable(self._name, str(wrong.reason))
        if model and not (self._is_confirmed or self.failure):
            runs = (verify(model) for _ in range(_RUNS_BEFORE_BLAME))
            if own := next((each for each in runs if each.status == "wrong"), None):
                self.failure = Unrepeatable(self._name, str(own.reason))
            self._is_confirmed = True
        if isinstance(self.failure, Unrepeatable):
            raise self.failure

    def _around(self, output: str, values: Array) -> tuple[Array, Array]:
        return bounds_around(values, self.problem.memories[output], self.problem.kernel.tolerance)

    def _reference_from(
        self, run: Callable[[], Mapping[str, Array]], runs: int = _RUNS
    ) -> dict[str, tuple[Array, Array]]:
        """The bounds of each output. Raises Shortage where they could not tell right from wrong."""
        first = run()
        if _is_untouched(self.problem, first):
            raise WroteNothing(self._name)
        bounds = {name: self._around(name, values) for name, values in first.items()}
        if not any(can_fail({"low": low, "high": high}) for low, high in bounds.values()):
            raise UsageError("the tolerance allows any value, so nothing is left to check")
        for _ in range(runs - 1):
            for name, values in run().items():
                if found := mismatch(values, *bounds[name]):
                    memory = self.problem.memories[name]
                    raise Unrepeatable(self._name, found.describe(name, memory))
        return bounds


def _holds_only_zeros_or_nan(output: Array) -> bool:
    """Apart from what was never written."""
    blank = poison(output.dtype, len(output))
    for path in field_paths(output.dtype):
        values = field_of(output, path)
        is_written = bits_of(values) != bits_of(field_of(blank, path))
        with np.errstate(invalid="ignore"):
            if (is_written & (values != 0) & ~np.isnan(values)).any():
                return False
    return True


def _is_untouched(problem: Problem, outputs: Mapping[str, Array]) -> bool:
    for name, each in outputs.items():
        start = each[:_GLANCE]
        if (
            problem.memories[name].start == "poison"
            and start.tobytes() != poison(start.dtype, len(start)).tobytes()
        ):
            return False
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
