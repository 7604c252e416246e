"""Picks one configuration that suits an adapter, for `portbench source`."""

from portbench.devices.discovery import choose_targets
from portbench.errors import UnavailableError, UsageError
from portbench.measure.runner import Runner
from portbench.model.adapter import Adapter
from portbench.model.job import Job
from portbench.model.options import Options
from portbench.plan.cases import plan_candidates, plan_problems, refuse_oversized
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection
from portbench.wgsl import for_wgpu


def shader_source(selection: Selection, options: Options) -> str:
    if len(selection.variants) != 1:
        names = ", ".join(variant.name for variant in selection.kernel.variants)
        raise UsageError(f"name one variant with --variant; choose from: {names}")
    if not selection.variants[0].shaders:
        raise UsageError(f"{selection.variants[0].name} is a call of the API and has no WGSL")
    for name, values in {**selection.sizes, **selection.tuning}.items():
        if len(values) > 1:
            raise UsageError(f"`source` prints one configuration; give {name} one value")
    target, *others = choose_targets(options)
    if others:
        raise UsageError("`source` takes one adapter; name it by its index in `portbench devices`")
    refuse_oversized(selection, [target.adapter], options)
    with Runner(target) as runner:
        problem = plan_problems(selection, runner.adapter, options)[0]
        job = suitable_job(selection, problem, runner.adapter)
    return "\n".join(for_wgpu(shader.wgsl) for shader in job.shaders)


def suitable_job(selection: Selection, problem: Problem, adapter: Adapter) -> Job:
    candidates = plan_candidates(selection, problem, adapter)
    jobs = [candidate.job for candidate in candidates if candidate.job]
    if not jobs:
        raise UnavailableError(f"no configuration suits {adapter.label}: {candidates[0].failure}")
    # Where the size varies between pipelines, prefer what is right at the smallest.
    return min(jobs, key=lambda job: job.min_lanes > (adapter.subgroups.size or 0))
