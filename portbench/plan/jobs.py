"""Builds the job for one configuration."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Iterator, Mapping, Sequence

from portbench import wgsl
from portbench.errors import CaseFailure, Skip, UnreadableShader, UsageError, require, unknown
from portbench.model.declaration import users_code
from portbench.model.job import Checks, Copy, Indirect, Job, Pass, Shader
from portbench.model.kernel import Dispatch, Launch, Variant, shader_sources
from portbench.model.resources import Buffer, Resource, Texture, whole_number
from portbench.plan.needs import WGPU_FEATURES
from portbench.plan.passes import build_pass
from portbench.plan.problem import Problem

_WRITABLE = ("storage", "write-only", "read-write")


def plan_launch(problem: Problem, variant: Variant, tuning: Mapping[str, int]) -> Launch:
    """Raises Skip if the configuration breaks one of the variant's constraints."""
    for name, value in tuning.items():
        space = variant.tuning[name].space
        require(value in space, f"{variant.name} takes {name} of {', '.join(map(str, space))}")
    what = f"the launch of {problem.kernel.name}/{variant.name}"
    with users_code(what):
        launch = variant.launch(problem.params(**tuning))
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
    steps: list[Pass | Copy] = []
    features: set[str] = set()
    for step, shader in _with_shaders(problem, variant, tuning, launch):
        if isinstance(step, Copy):
            with users_code(what):
                steps.append(_checked_copy(step, known))
            continue
        assert shader is not None
        with users_code(what), reading(shader):
            step = _with_checked_grid(step, known)
            features |= wgsl.load(shader.wgsl).features
            # The release packed by the shader's layout only where a launch stated no workgroup.
            built = build_pass(shader, step, known, may_be_padded=launch.workgroup is not None)
            _refuse_aliasing(built)
        steps.append(built)
        features |= _texture_features(built, known)
    return Job(
        steps=tuple(steps),
        scratch=dict(launch.scratch),
        min_lanes=max(launch.min_lanes, 1) if "subgroups" in features else 0,
        checks=checks,
        pilot=launch.pilot,
        features=frozenset(WGPU_FEATURES.get(name, name) for name in features),
        fixed_lanes=_fixed_lanes([step for step in steps if isinstance(step, Pass)]),
    )


def _fixed_lanes(passes: Sequence[Pass]) -> frozenset[int]:
    sizes = frozenset(step.subgroup_size for step in passes if step.subgroup_size)
    others = (wgsl.load(x.shader.wgsl).entry(x.entry) for x in passes if not x.subgroup_size)
    return sizes if sizes and not any("subgroups" in x.features for x in others) else frozenset()


def _with_shaders(
    problem: Problem, variant: Variant, tuning: Mapping[str, int], launch: Launch
) -> Iterator[tuple[Dispatch | Copy, Shader | None]]:
    constants = {**variant.constants_for(tuning), **launch.constants}
    p = problem.params(**tuning)
    modules: dict[object, Shader] = {}
    for step in launch.step_list:
        if isinstance(step, Copy):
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


def shader_hash(job: Job) -> str | None:
    """Of what `portbench source` prints."""
    text = "".join(wgsl.for_wgpu(shader.wgsl) for shader in job.shaders)
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else None


def _buffer(what: str, name: str, known: Mapping[str, Resource]) -> Buffer:
    buffers = {key: each for key, each in known.items() if isinstance(each, Buffer)}
    if not isinstance(name, str) or name not in buffers:
        raise unknown(what, name, buffers)
    return buffers[name]


def _checked_copy(copy: Copy, known: Mapping[str, Resource]) -> Copy:
    nbytes = whole_number("the bytes of a Copy", copy.nbytes, 0)
    source = _buffer("source of a Copy", copy.source, known)
    target = _buffer("target of a Copy", copy.target, known)
    if nbytes % 4 or nbytes > min(source.nbytes, target.nbytes) or copy.source == copy.target:
        raise UsageError(
            f"a Copy takes two buffers and a multiple of 4 bytes that both hold, not {nbytes:,} "
            f"from `{copy.source}` ({source.nbytes:,}) to `{copy.target}` ({target.nbytes:,})"
        )
    return Copy(copy.source, copy.target, nbytes)


def _with_checked_grid(dispatch: Dispatch, known: Mapping[str, Resource]) -> Dispatch:
    if not isinstance(grid := dispatch.groups, Indirect):
        return dispatch
    nbytes = _buffer("buffer of an Indirect", grid.buffer, known).nbytes
    offset = whole_number("the offset of an Indirect", grid.offset, 0)
    if offset not in range(0, nbytes - 11, 4):
        raise UsageError(
            f"an Indirect reads 12 bytes at a multiple of 4, not at {offset} of the "
            f"{nbytes:,} in `{grid.buffer}`"
        )
    return dataclasses.replace(dispatch, groups=Indirect(grid.buffer, offset))


def _refuse_aliasing(step: Pass) -> None:
    """No driver runs a pass that binds one resource as writable and also in another way."""
    writable = {b.resource: b for b in step.bindings if b.layout.type in _WRITABLE}
    uses = [(each.resource, each.layout.type, f"`{each.variable}`") for each in step.bindings]
    if isinstance(step.groups, Indirect):
        uses.append((step.groups.buffer, "indirect", "its grid"))
    for name, how, user in uses:
        if (writer := writable.get(name)) and writer.layout.type != how:
            raise UsageError(
                f"`{step.entry}` binds `{name!s}` to the writable `{writer.variable}`, so WebGPU "
                f"does not let it serve for {user} too"
            )


def _texture_features(step: Pass, known: Mapping[str, Resource]) -> set[str]:
    filtered = (
        known[binding.resource]
        for binding in step.bindings
        if binding.layout.type == "float" and isinstance(binding.resource, str)
    )
    is_wide = any(isinstance(each, Texture) and "32" in each.format for each in filtered)
    return {"float32-filterable"} if is_wide else set()
