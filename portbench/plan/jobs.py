"""Builds the job for one configuration, or says why the adapter cannot run it."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from portbench import wgsl
from portbench.errors import UsageError, require
from portbench.model.adapter import Adapter
from portbench.model.declaration import users_code
from portbench.model.job import SUBGROUP_REPORT, Binding, Checks, Copy, Job, Pass
from portbench.model.kernel import Dispatch, Launch, Variant
from portbench.plan.problem import Problem
from portbench.plan.uniforms import pack_by_layout, pack_by_type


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
    constants = {name.upper(): value for name, value in tuning.items()} | dict(launch.constants)
    source, origins = _assemble(problem.kernel.name, variant, constants, launch.context)
    known = {*problem.buffers, *launch.scratch, SUBGROUP_REPORT}
    with users_code(f"{problem.kernel.name}/{variant.name}"):
        steps = tuple(
            step
            if isinstance(step, Copy)
            else _resolve(step, source, known, launch.workgroup is None)
            for step in _steps(launch)
        )
    min_lanes = max(launch.min_lanes, 1) if wgsl.uses_subgroups(source) else 0
    return Job(source, steps, dict(launch.scratch), min_lanes, checks, launch.pilot, origins)


def _assemble(
    kernel: str,
    variant: Variant,
    constants: Mapping[str, wgsl.Constant],
    context: Mapping[str, Any],
) -> tuple[str, tuple[tuple[int, str], ...]]:
    """The module, and the line at which each of the user's files starts in it."""
    read = wgsl.read_template if variant.template else wgsl.read_shader
    texts = [wgsl.for_wgpu(read(path)) for path in variant.shaders]
    if not texts:
        return "", ()
    if variant.template:
        with users_code(f"the template of {variant.name}"):
            texts = [wgsl.render(text, {"SHIP": False, **constants, **context}) for text in texts]
    source = "" if wgsl.HEADER.search(texts[0]) else f"// portbench: {kernel}/{variant.name}\n"
    undeclared = dict(constants)
    origins: list[tuple[int, str]] = []
    for path, text in zip(variant.shaders, texts, strict=True):
        text, declared = wgsl.with_constants(text, undeclared)
        undeclared = {name: value for name, value in undeclared.items() if name not in declared}
        source += "\n" if origins else ""
        origins.append((source.count("\n") + 1, path.name))
        source += text
    if undeclared:
        source += "\n" + wgsl.declarations(undeclared)
    # Unrolling moves the lines, which are then counted as `portbench source` prints them.
    return source, () if variant.template else tuple(origins)


def with_needs(launch: Launch, job: Job) -> Launch:
    """Reads from the shader the workgroup size and memory that a launch does not state."""
    from portbench.emulator.dispatch import needs
    from portbench.emulator.faults import Stop

    try:
        found = [needs(job.wgsl, step.entry) for step in job.steps if isinstance(step, Pass)]
    except Stop:  # the compiler will have more to say
        return launch
    return dataclasses.replace(
        launch,
        workgroup=max((each.workgroup for each in found), key=math.prod, default=1),
        workgroup_bytes=max((each.workgroup_bytes for each in found), default=0),
    )


def _steps(launch: Launch) -> Sequence[Dispatch | Copy]:
    return [launch.steps] if isinstance(launch.steps, Dispatch | Copy) else launch.steps


def _three(extents: int | Sequence[int]) -> tuple[int, int, int]:
    x, y, z = (*np.atleast_1d(extents).tolist(), 1, 1)[:3]
    return x, y, z


def _resolve(dispatch: Dispatch, source: str, known: set[str], parses: bool) -> Pass:
    bindings, unbound = [], []
    for resource in wgsl.resources(source):
        variable = str(resource.buffer)
        buffer = dispatch.bind.get(variable, variable)
        if buffer not in known and resource.kind != "uniform":
            raise UsageError(
                f"the shader binds `{buffer}`, which is none of the kernel's buffers: "
                + ", ".join(sorted(known - {SUBGROUP_REPORT}))
            )
        if buffer not in known:
            unbound.append(variable)
        bound = buffer if buffer in known else None
        bindings.append(Binding(resource.group, resource.index, resource.kind, bound))
    uniforms = _pack(dispatch, source, unbound) if parses else pack_by_type(dispatch.uniforms)
    return Pass(dispatch.entry, _three(dispatch.groups), tuple(bindings), uniforms)


def _pack(dispatch: Dispatch, source: str, unbound: Sequence[str]) -> bytes:
    from portbench.emulator.dispatch import uniform_layouts
    from portbench.emulator.faults import Stop

    try:
        layouts = uniform_layouts(source, dispatch.entry)
    except Stop:
        return pack_by_type(dispatch.uniforms)
    used = [name for name in unbound if name in layouts]
    if len(used) > 1:
        raise UsageError(
            f"a Dispatch fills one uniform, and the shader has {' and '.join(used)}; "
            "join them in a struct, or declare an Input named after each of the others"
        )
    # The room is for uniforms of other entry points, which are bound here too.
    packed = pack_by_layout(used[0], dispatch.uniforms, layouts[used[0]]) if used else b""
    return packed.ljust(1024 if len(unbound) > len(used) else 0, b"\0")


def exceeded_limit(launch: Launch, limits: Mapping[str, int]) -> str | None:
    """wgpu itself checks neither workgroup memory nor an overridden workgroup size."""
    for name, needed in needs_past(launch, limits).items():
        return f"needs a {name} of {needed:,}; the adapter has {limits[name]:,}"
    return None


def needs_past(launch: Launch, limits: Mapping[str, int]) -> dict[str, int]:
    """What the launch needs of each limit that it passes."""
    workgroup = _three(launch.workgroup or 1)
    grids = [_three(step.groups) for step in _steps(launch) if isinstance(step, Dispatch)]
    needs = {
        "max-compute-invocations-per-workgroup": math.prod(workgroup),
        "max-compute-workgroup-size-x": workgroup[0],
        "max-compute-workgroup-size-y": workgroup[1],
        "max-compute-workgroup-size-z": workgroup[2],
        "max-compute-workgroup-storage-size": launch.workgroup_bytes,
        "max-compute-workgroups-per-dimension": max(map(max, grids), default=0),
    }
    return {name: needed for name, needed in needs.items() if needed > limits[name]}


def require_features(job: Job, adapter: Adapter) -> None:
    require(adapter.f64 or not wgsl.uses_type(job.wgsl, "f64"), "the adapter has no f64")
    require(adapter.f16 or not wgsl.uses_type(job.wgsl, "f16"), "the adapter has no f16")
    if job.min_lanes:
        subgroups = adapter.subgroups
        require(subgroups.status == "ok", f"subgroups are {subgroups.status}: {subgroups.reason}")
        require(
            job.min_lanes <= subgroups.largest_size,
            f"needs {job.min_lanes} lanes; this adapter's subgroups have {subgroups.largest_size}",
        )
