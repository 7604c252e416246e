"""Builds the job for one configuration."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import CaseFailure, Skip, UnreadableShader, UsageError, require
from portbench.model.declaration import users_code
from portbench.model.job import Checks, Job, Pass, Place, Shader, Step
from portbench.model.kernel import Dispatch, Launch, Variant, shader_sources
from portbench.model.resources import Resource, Texture
from portbench.model.step_checks import checked_step
from portbench.plan.needs import WGPU_FEATURES
from portbench.plan.passes import build_pass
from portbench.plan.problem import Problem


def plan_launch(
    problem: Problem, variant: Variant, tuning: Mapping[str, int], **more: bool
) -> Launch:
    """Raises Skip if the configuration breaks a constraint of the variant. `more` joins `p`."""
    for name, value in tuning.items():
        space = variant.tuning[name].space
        require(value in space, f"{variant.name} takes {name} of {', '.join(map(str, space))}")
    what = f"the launch of {problem.kernel.name}/{variant.name}"
    with users_code(what):
        launch = variant.launch(problem.params(**tuning, **more))
    if not isinstance(launch, Launch):
        raise UsageError(f"{what} must return a Launch, not {type(launch).__name__}")
    return launch


def build_job(
    problem: Problem,
    variant: Variant,
    tuning: Mapping[str, int],
    launch: Launch,
    checks: Checks = "all",
) -> Job:
    """Raises CaseFailure for a shader that cannot be read, or that binds what portbench cannot."""
    what = f"{problem.kernel.name}/{variant.name}"
    for name in launch.scratch.keys() & problem.buffers.keys():
        raise UsageError(f"{what}: `{name}` is in both `buffers` and `scratch`")
    known = {**problem.buffers, **launch.scratch}
    steps: list[Step] = []
    for step, shader in _with_shaders(problem, variant, tuning, launch):
        if isinstance(step, Pass):
            steps.append(step)
        elif isinstance(step, Dispatch):
            assert shader is not None
            with users_code(what), reading(shader):
                steps.append(checked_step(build_pass(shader, step, known), known))
        else:
            with users_code(what):
                steps.append(checked_step(step, known))
    job, chain = job_of(steps, known, launch.min_lanes), problem.kernel.chain
    return replace(
        job,
        scratch=dict(launch.scratch),
        checks=checks,
        pilot=launch.pilot,
        told_lanes=chain.told_lanes if chain and job.min_lanes else None,
        only=chain.only if chain else frozenset(),
    )


def job_of(steps: Sequence[Step], known: Mapping[str, Resource], min_lanes: int = 4) -> Job:
    """With what these steps need. Raises CaseFailure."""
    passes = [step for step in steps if isinstance(step, Pass)]
    features = {name for step in passes for name in _texture_features(step, known)}
    for shader in dict.fromkeys(step.shader for step in passes):
        with reading(shader):
            features |= wgsl.load(shader.wgsl).features
    return Job(
        steps=tuple(steps),
        min_lanes=max(min_lanes, 1) if "subgroups" in features else 0,
        features=frozenset(WGPU_FEATURES.get(name, name) for name in features),
        fixed_lanes=_fixed_lanes(passes),
    )


def _fixed_lanes(passes: Sequence[Pass]) -> frozenset[int]:
    sizes = frozenset(step.subgroup_size for step in passes if step.subgroup_size)
    others = (wgsl.load(x.shader.wgsl).entry(x.entry) for x in passes if not x.subgroup_size)
    return sizes if sizes and not any("subgroups" in x.features for x in others) else frozenset()


def _with_shaders(
    problem: Problem, variant: Variant, tuning: Mapping[str, int], launch: Launch
) -> Iterator[tuple[Dispatch | Step, Shader | None]]:
    constants = {**variant.constants_for(tuning), **launch.constants}
    p = problem.params(**tuning)
    modules: dict[object, Shader] = {}
    for step in launch.step_list:
        if not isinstance(step, Dispatch):
            yield step, None
            continue
        sources = tuple(shader_sources(step.shaders, variant.folder) or variant.shaders)
        if not sources:
            raise UsageError(f"{variant.name} has a Dispatch, and neither of them names a shader")
        if sources not in modules:
            modules[sources] = problem.assembler.shader(
                variant, sources, p, constants, launch.context
            )
        yield step, modules[sources]


@contextlib.contextmanager
def reading(shader: Shader) -> Iterator[None]:
    """What the front end cannot read becomes a row that names the user's own line."""
    try:
        yield
    except wgsl.ShaderError as error:
        cause = f"{shader.locate(error.line)}:{error.column}: {error.cause}"
        if isinstance(error, wgsl.UnsupportedShader):
            raise Skip(cause) from None
        line = "".join(shader.wgsl.split("\n")[error.line - 1 : error.line]).strip()
        reason = f"{cause}\n    {line[:200]}".strip()
        raise UnreadableShader(reason, shader.locate(error.line), error.cause) from None


@contextlib.contextmanager
def reading_input(shader: Shader) -> Iterator[None]:
    """For a shader that has to be read before there can be any row."""
    try:
        with reading(shader):
            yield
    except CaseFailure as failure:
        raise UsageError(str(failure)) from None


def entry_point(step: Pass) -> Place:
    """What is about a whole dispatch stands there, so that a comment there can waive it."""
    return step.shader.locate(wgsl.load(step.shader.wgsl).entry(step.entry).line)


def shader_hash(job: Job) -> str | None:
    """Of what `portbench source` prints."""
    text = "".join(wgsl.for_wgpu(shader.wgsl) for shader in job.shaders)
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else None


def _texture_features(step: Pass, known: Mapping[str, Resource]) -> set[str]:
    filtered = (
        known.get(binding.resource)
        for binding in step.bindings
        if binding.layout.type == "float" and isinstance(binding.resource, str)
    )
    is_wide = any(isinstance(each, Texture) and "32" in each.format for each in filtered)
    return {"float32-filterable"} if is_wide else set()
