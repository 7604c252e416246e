"""Turns a selection into problems, and a problem into the cases to measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from portbench.errors import Skip, UsageError, require
from portbench.model.adapter import WEBGPU_DEFAULT_LIMITS, Adapter, digest
from portbench.model.job import Checks, Job
from portbench.model.kernel import Variant
from portbench.model.options import Options
from portbench.plan.jobs import (
    build_job,
    exceeded_limit,
    needs_past,
    plan_launch,
    require_features,
    with_needs,
)
from portbench.plan.problem import Problem, array_bytes
from portbench.plan.selection import Selection
from portbench.results.records import Case, Purpose
from portbench.wgsl import read_shader, read_template


@dataclass(frozen=True)
class Candidate:
    case: Case
    job: Job | None
    skip_reason: str | None = None


def source_hash(variant: Variant) -> str | None:
    read = read_template if variant.template else read_shader
    return digest(*map(read, variant.shaders)) if variant.shaders else None


def plan_problems(
    selection: Selection, adapter: Adapter, options: Options, first_defaults: bool = False
) -> list[Problem]:
    combinations = selection.size_combinations(array_bytes(adapter, options.quick), first_defaults)
    return [
        Problem(selection.kernel, sizes, adapter.max_binding_bytes, options.seed)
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


def plan_candidate(
    problem: Problem,
    variant: Variant,
    tuning: Mapping[str, int],
    adapter: Adapter,
    checks: Checks = "all",
    purpose: Purpose = "run",
    attempt: int = 0,
) -> Candidate:
    job, reason, raised_limits = None, None, {}
    try:
        require(adapter.error is None, f"the adapter cannot be opened: {adapter.error}")
        excess = problem.excess(adapter)
        require(excess is None, str(excess))
        launch = plan_launch(problem, variant, tuning)
        job = build_job(problem, variant, tuning, launch, checks)
        if launch.workgroup is None:
            launch = with_needs(launch, job)
        raised_limits = needs_past(launch, WEBGPU_DEFAULT_LIMITS)
        exceeded = exceeded_limit(launch, adapter.limits)
        require(exceeded is None, str(exceeded))
        require_features(job, adapter)
    except Skip as skip:
        reason = str(skip)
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
        purpose=purpose,
        attempt=attempt,
        seed=problem.seed,
        work=problem.work,
        footprint=problem.footprint,
        shader=job.shader_hash if job and job.wgsl else None,
        source=source_hash(variant),
        uses_subgroups=bool(job and job.min_lanes),
        min_lanes=job.min_lanes if job else 0,
        exceeds_default_limits=bool(raised_limits),
        raised_limits=raised_limits,
        is_default=variant.is_default(tuning),
    )
    case = msgspec.structs.replace(case, id=case.identity())
    return Candidate(case, None if reason else job, reason)
