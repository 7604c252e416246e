"""Picks one configuration that suits an adapter, for `portbench source`."""

import logging

from portbench.devices.discovery import choose_targets
from portbench.errors import UnavailableError, UsageError
from portbench.measure.runner import Runner
from portbench.model.adapter import Adapter
from portbench.model.job import Job
from portbench.model.options import Options
from portbench.plan.anywhere import plan_anywhere
from portbench.plan.cases import plan_candidates, plan_problems, refuse_oversized
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection
from portbench.wgsl import for_wgpu

log = logging.getLogger(__name__)


def shader_source(selection: Selection, options: Options) -> str:
    if len(selection.variants) != 1:
        names = ", ".join(variant.name for variant in selection.kernel.variants)
        raise UsageError(f"name one variant with --variant; choose from: {names}")
    if not selection.variants[0].shaders:
        raise UsageError(f"{selection.variants[0].name} is a call of the API and has no WGSL")
    for name, values in {**selection.sizes, **selection.tuning}.items():
        if len(values) > 1:
            raise UsageError(f"`source` prints one configuration; give {name} one value")
    try:
        job = _job_for_adapter(selection, options)
    except UnavailableError as unsuited:
        job = _job_for_any_gpu(selection, options)
        log.warning("%s. This is the shader for a GPU that can run it", unsuited)
    return "\n".join(for_wgpu(shader.wgsl) for shader in job.shaders)


def _job_for_any_gpu(selection: Selection, options: Options) -> Job:
    candidates = plan_anywhere(selection, options)
    if (job := next((each.job for each in candidates if each.job), None)) is None:
        raise UnavailableError(f"no GPU can run this configuration: {candidates[0].failure}")
    return job


def _job_for_adapter(selection: Selection, options: Options) -> Job:
    target, *others = choose_targets(options)
    if others:
        raise UsageError("`source` takes one adapter; name it by its index in `portbench devices`")
    refuse_oversized(selection, [target.adapter], options)
    with Runner(target) as runner:
        problem = plan_problems(selection, runner.adapter, options)[0]
        return suitable_job(selection, problem, runner.adapter)


def suitable_job(selection: Selection, problem: Problem, adapter: Adapter) -> Job:
    candidates = plan_candidates(selection, problem, adapter)
    jobs = [candidate.job for candidate in candidates if candidate.job]
    if not jobs:
        raise UnavailableError(f"no configuration suits {adapter.label}: {candidates[0].failure}")
    # Where the size varies between pipelines, prefer what is right at the smallest.
    return min(jobs, key=lambda job: job.min_lanes > (adapter.subgroups.size or 0))
