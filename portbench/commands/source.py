"""Picks one configuration that suits an adapter, for `portbench source`."""

import dataclasses
import logging
from contextlib import closing

from portbench.commands.request import recorded_kernel
from portbench.commands.run import open_runners
from portbench.commands.settings import PathLike, Settings
from portbench.errors import UnavailableError, UsageError
from portbench.model.adapter import Adapter
from portbench.model.options import Options
from portbench.plan.anywhere import ANY_GPU, plan_anywhere
from portbench.plan.cases import Candidate, plan_candidates, plan_problems
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection
from portbench.plan.shipping import shipped
from portbench.results.recorder import Recorder
from portbench.wgsl import for_wgpu

log = logging.getLogger(__name__)


def recorded_sources(path: PathLike, settings: Settings, ship: bool) -> dict[str, str]:
    """By the name of each pipeline."""
    if ship or settings.keys() & {"variants", "params", "groups", "preprocess"}:
        raise UsageError("`source` gives a recording's shaders as they are; it takes only --only")
    return recorded_kernel(path, settings).sources()


def shader_source(selection: Selection, options: Options, ship: bool = False) -> str:
    if len(selection.variants) != 1:
        names = ", ".join(variant.name for variant in selection.kernel.variants)
        raise UsageError(f"name one variant with --variant; choose from: {names}")
    if not selection.variants[0].shaders:
        raise UsageError(f"{selection.variants[0].name} is a call of the API and has no WGSL")
    for name, values in {**selection.sizes, **selection.tuning}.items():
        if len(values) > 1:
            raise UsageError(f"`source` prints one configuration; give {name} one value")
    if ship:
        selection = _without_benchmark_sizes(selection)
    try:
        problem, candidate = _for_adapter(selection, options)
    except UnavailableError as unsuited:
        problem, candidate = _for_any_gpu(selection, options)
        log.warning("%s. This is the shader for a GPU that can run it", unsuited)
    if ship:
        return for_wgpu(shipped(problem, selection.variants[0], candidate.case.tuning))
    assert candidate.job
    return "\n".join(for_wgpu(shader.wgsl) for shader in candidate.job.shaders)


def _without_benchmark_sizes(selection: Selection) -> Selection:
    declared = selection.kernel.sizes
    fixed = {name: [size.shipped] for name, size in declared.items() if size.shipped is not None}
    return dataclasses.replace(selection, sizes={**selection.sizes, **fixed})


def _for_any_gpu(selection: Selection, options: Options) -> tuple[Problem, Candidate]:
    candidates = plan_anywhere(selection, options)
    if (candidate := next((each for each in candidates if each.job), None)) is None:
        raise UnavailableError(f"no GPU can run this configuration: {candidates[0].failure}")
    return Problem(selection.kernel, candidate.case.sizes, ANY_GPU.max_binding_bytes), candidate


def _for_adapter(selection: Selection, options: Options) -> tuple[Problem, Candidate]:
    with closing(open_runners(selection, options, Recorder())) as opened:
        runner, count = next(opened)
        if count > 1:
            raise UsageError(
                "`source` takes one adapter; name it by its index in `portbench devices`"
            )
        problem = plan_problems(selection, runner.adapter, options)[0]
        return problem, suitable_candidate(selection, problem, runner.adapter)


def suitable_candidate(selection: Selection, problem: Problem, adapter: Adapter) -> Candidate:
    candidates = plan_candidates(selection, problem, adapter)
    runnable = [candidate for candidate in candidates if candidate.job]
    if not runnable:
        raise UnavailableError(f"no configuration suits {adapter.label}: {candidates[0].failure}")
    # Where the size varies between pipelines, prefer what is right at the smallest.
    return min(runnable, key=lambda each: each.case.min_lanes > (adapter.subgroups.size or 0))
