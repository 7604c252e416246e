"""Turns a selection into problems, and a problem into the cases to measure."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from portbench.errors import CaseFailure, UsageError, require
from portbench.model.adapter import Adapter, digest
from portbench.model.job import Checks, Job, Pass, Range
from portbench.model.kernel import Kernel, Variant
from portbench.model.options import Options
from portbench.model.resources import describe
from portbench.plan.jobs import build_job, plan_launch, shader_hash
from portbench.plan.needs import (
    DEFAULT_LIMITS,
    SHAPED,
    is_as_told,
    job_needs,
    needs_past,
    require_resources,
    require_support,
)
from portbench.plan.problem import JobKey, Problem, array_bytes
from portbench.plan.selection import Selection, select
from portbench.results.records import Case, Purpose, Verdict


@dataclass(frozen=True)
class Candidate:
    """A case, with either its job or the reason why it has none."""

    case: Case
    job: Job | None
    failure: CaseFailure | None = None

    @property
    def verdict(self) -> Verdict:
        assert self.failure is not None
        failure = self.failure
        return Verdict(self.case.id, failure.status, str(failure), unjudged=failure.unjudged)


def source_hash(problem: Problem, variant: Variant) -> str | None:
    """The same for all its configurations. Of text that a function makes, there is none."""
    if not variant.shaders or any(map(callable, variant.shaders)):
        return None
    p = problem.params()
    return digest(*(problem.assembler.text(variant, source, p) for source in variant.shaders))


def launch_hash(job: Job) -> str:
    def launched(step: Pass) -> object:
        bound = [b.bound if isinstance(b.bound, Range) else b.resource for b in step.bindings]
        return step.entry, step.groups, bound, step.immediates

    steps = [launched(step) if isinstance(step, Pass) else step for step in job.steps]
    return digest(steps, {name: describe(each) for name, each in job.scratch.items()})


def plan_problems(
    selection: Selection, adapter: Adapter, options: Options, first_defaults: bool = False
) -> list[Problem]:
    combinations = selection.size_combinations(array_bytes(adapter, options.quick), first_defaults)
    return [
        Problem(selection.kernel, sizes, adapter.max_binding_bytes, options.seed, options.cold)
        for sizes in combinations
    ]


def refuse_misshapen(selection: Selection) -> None:
    """Lets the kernel object to its sizes before any driver starts, which takes a second or two."""
    for sizes in selection.size_combinations(2**22):
        _ = Problem(selection.kernel, sizes, 2**31).buffers


def refuse_oversized(selection: Selection, adapters: Sequence[Adapter], options: Options) -> None:
    """A size that fits no adapter is bad input. One that fits some is skipped on the others."""
    excesses = [
        [problem.excess(adapter) for problem in plan_problems(selection, adapter, options)]
        for adapter in adapters
    ]
    for by_adapter in zip(*excesses, strict=False):
        if all(by_adapter):
            raise UsageError(by_adapter[0])


def plan_candidates(
    selection: Selection,
    problem: Problem,
    adapter: Adapter,
    checks: Sequence[Checks] = ("all",),
    purpose: Purpose = "run",
) -> list[Candidate]:
    return [
        plan_candidate(problem, variant, tuning, adapter, setting, purpose)
        for variant in selection.variants
        for tuning in selection.configurations(variant)
        for setting in checks
    ]


def until_one_runs(
    selection: Selection,
    problem: Problem,
    variant: Variant,
    adapter: Adapter,
    checks: Checks = "all",
    purpose: Purpose = "run",
) -> Iterator[Candidate]:
    """A variant's configurations, up to the first that can run."""
    for tuning in selection.configurations(variant):
        yield (candidate := plan_candidate(problem, variant, tuning, adapter, checks, purpose))
        if candidate.job:
            return


def plan_job(
    problem: Problem,
    variant: Variant,
    tuning: Mapping[str, int],
    adapter: Adapter,
    checks: Checks = "all",
) -> Job:
    """With no case, so its data is not gone through. Raises CaseFailure."""
    _require_room(problem, adapter)
    job = build_job(problem, variant, tuning, plan_launch(problem, variant, tuning), checks)
    require_support(job, adapter)
    require_resources(job, problem.buffers, adapter)
    return job


def _require_room(problem: Problem, adapter: Adapter) -> None:
    require(adapter.error is None, f"the adapter cannot be opened: {adapter.error}")
    excess = problem.excess(adapter)
    require(excess is None, str(excess))


def baseline_job(problem: Problem, adapter: Adapter) -> Job:
    """Its output is the reference, where the declaration has none. Raises CaseFailure."""
    baseline = problem.kernel.variants[0]
    for tuning in _reference_tunings(problem.kernel):
        with contextlib.suppress(CaseFailure):
            return plan_job(problem, baseline, tuning, adapter)
    return plan_job(problem, baseline, next(_reference_tunings(problem.kernel)), adapter)


def _reference_tunings(kernel: Kernel) -> Iterator[dict[str, int]]:
    """The baseline's defaults, and then the start of its space, which may be vast."""
    selection, baseline = select(kernel), kernel.variants[0]
    yield from selection.configurations(baseline)
    yield from itertools.islice(selection.configurations(baseline, whole_space=True), 256)


@functools.lru_cache(maxsize=1)
def _baseline_hash(problem: Problem) -> str | None:
    """Of its shader and its launch, which then decide what is right."""
    baseline = problem.kernel.variants[0]
    for tuning in _reference_tunings(problem.kernel):
        with contextlib.suppress(CaseFailure):
            job = build_job(problem, baseline, tuning, plan_launch(problem, baseline, tuning))
            return digest(shader_hash(job), launch_hash(job))
    return None


def plan_candidate(
    problem: Problem,
    variant: Variant,
    tuning: Mapping[str, int],
    adapter: Adapter,
    checks: Checks = "all",
    purpose: Purpose = "run",
    attempt: int = 0,
) -> Candidate:
    job, failure, survey = None, None, None
    try:
        _require_room(problem, adapter)
        survey = problem.survey
        job = build_job(problem, variant, tuning, plan_launch(problem, variant, tuning), checks)
        require_support(job, adapter)
        require_resources(job, problem.buffers, adapter)
        # On another size it may still be timed, if a read-back shows that it is right there.
        if job.told_lanes and (purpose == "verify" or survey.reference == "baseline"):
            require(is_as_told(job, adapter), SHAPED)
        if problem.kernel.draws:
            configuration = JobKey(variant.name, tuple(tuning.items()), checks)
            problem.planned[id(job)] = job, configuration
    except CaseFailure as error:
        failure = error.with_traceback(None)
    raised_limits = needs_past(job_needs(job), DEFAULT_LIMITS) if job else {}
    reference = survey.reference if survey else "declared"
    case = Case(
        adapter=adapter.key,
        kernel=problem.kernel.name,
        variant=variant.name,
        baseline=problem.kernel.variants[0].name,
        level=problem.kernel.level,
        sizes=dict(problem.sizes),
        scaled=tuple(name for name, size in problem.kernel.sizes.items() if callable(size.default)),
        tuning=dict(tuning),
        checks=checks,
        cold=problem.cold,
        purpose=purpose,
        attempt=attempt,
        seed=problem.seed,
        work=problem.work,
        footprint=problem.footprint,
        shader=shader_hash(job) if job else None,
        source=source_hash(problem, variant),
        problem=survey.digest if survey else None,
        launch=launch_hash(job) if job else None,
        reference=reference,
        baseline_job=_baseline_hash(problem) if reference == "baseline" else None,
        calls=dict(Counter(step.label for step in job.chosen if step.label)) if job else {},
        uses_subgroups=bool(job and job.min_lanes),
        min_lanes=job.min_lanes if job else 0,
        exceeds_default_limits=bool(raised_limits),
        raised_limits=raised_limits,
        is_default=variant.is_default(tuning),
    )
    case = msgspec.structs.replace(case, id=case.identity())
    return Candidate(case, None if failure else job, failure)
