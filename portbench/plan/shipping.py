"""A configuration as an application would paste it, under a header that says how to run it."""

import dataclasses
import re
from collections.abc import Iterator, Mapping

import numpy as np

from portbench import wgsl
from portbench.errors import UsageError
from portbench.model.job import Binding, Clear, Copy, Indirect, Job, Pass, Range, Step, Transfer
from portbench.model.kernel import Variant
from portbench.model.resources import Buffer, Carried, Resource, Sampler, Texture
from portbench.model.values import show_params
from portbench.plan.jobs import build_job, plan_launch
from portbench.plan.needs import DEFAULT_LIMITS, job_needs, needs_past
from portbench.plan.problem import Problem
from portbench.wgsl import types
from portbench.wgsl.uniforms import Part

_HEADER_LINE = re.compile(r"\A// portbench: .*\n")
_LAST_CONSTANT = re.compile(r"^const (\w+) = .*;\n\Z", re.MULTILINE)


def shipped(problem: Problem, variant: Variant, tuning: Mapping[str, int]) -> str:
    launch = plan_launch(problem, variant, tuning, SHIP=True)
    launch = dataclasses.replace(launch, context={**launch.context, "SHIP": True})
    job = build_job(problem, variant, tuning, launch)
    if len(job.shaders) != 1:
        raise UsageError(
            f"--ship prints one module, and {variant.name} has {len(job.shaders)}; "
            "without --ship, `source` prints them all"
        )
    title = f"{problem.kernel.name}/{variant.name} {show_params(tuning)}".strip()
    declared = problem.kernel.sizes
    shown = show_params({k: v for k, v in problem.sizes.items() if declared[k].shipped is None})
    sizes = f" at {shown}" if shown else ""
    header = [
        f"{title}, from portbench.",
        f"To run it{sizes} (other sizes may change its constants too):",
        *_needs(job),
        *_resources(job, problem),
        *(line for step in job.steps for line in _step(step)),
    ]
    comments = "".join(f"// {' '.join(line.splitlines())}\n" for line in header)
    return f"{comments}\n{_without_scaffolding(job.shaders[0].wgsl)}"


def _without_scaffolding(text: str) -> str:
    """Drops the line that lets it race, and the appended constants that only a launch reads."""
    text = _HEADER_LINE.sub("", text)
    while last := _LAST_CONSTANT.search(text):
        if len(re.findall(rf"\b{last[1]}\b", wgsl.without_comments(text))) > 1:
            break
        text = text[: last.start()]
    return text.rstrip("\n") + "\n"


def _needs(job: Job) -> Iterator[str]:
    for feature in sorted(job.features):
        lanes = f", with at least {job.min_lanes} lanes" if job.min_lanes > 4 else ""
        yield f"  ask for the feature {feature}{lanes if feature == 'subgroup' else ''}"
    for limit, need in needs_past(job_needs(job), DEFAULT_LIMITS).items():
        yield f"  ask for the limit {limit} = {need}"


def _resources(job: Job, problem: Problem) -> Iterator[str]:
    copies = problem.kernel.copies(problem.params()) if problem.kernel.copies else {}
    used = {binding.resource for step in job.passes for binding in step.bindings}
    used |= {name for step in job.steps for name in step.reads | step.writes}
    for name, resource in {**problem.buffers, **job.scratch}.items():
        if name in used:
            yield f"  make {name}: {_described(resource, copies.get(name))}"


def _described(resource: Resource, copy_of: str | None) -> str:
    if isinstance(resource, Sampler):
        return f"a sampler, {resource.filter}, {' and '.join(dict.fromkeys(resource.modes))}"
    role = "input" if resource.start == "data" else "scratch"
    if resource.checked:
        role = "input and output" if resource.start == "data" else "output"
    if copy_of:
        role = f"scratch, which starts as a copy of {copy_of}"
    elif isinstance(resource, Carried):
        role += ", which starts as zeros and is then left alone between runs"
    elif resource.start == "zero":
        role += ", zeroed before each run"
    if isinstance(resource, Texture):
        return f"a texture of {' x '.join(map(str, resource.extent))} {resource.format}, {role}"
    assert isinstance(resource, Buffer)
    elements = resource.dtype if isinstance(resource.dtype, str) else "structs"
    return f"{resource.nbytes} bytes for {resource.count} {elements}, {role}"


def _transfer(step: Transfer) -> str:
    if isinstance(step, Copy):
        source, target = _at(step.source, step.source_offset), _at(step.target, step.target_offset)
        return f"copy {step.nbytes} bytes from {source} to {target}"
    if isinstance(step, Clear):
        return f"clear {step.nbytes} bytes of {_at(step.buffer, step.offset)}"
    return f"write to {_at(step.buffer, step.offset)}, in hex: {step.contents.hex(' ', 4)}"


def _at(buffer: str, offset: int) -> str:
    return f"{buffer} at byte {offset}" if offset else buffer


def _step(step: Step) -> Iterator[str]:
    if not isinstance(step, Pass):
        yield f"  {_transfer(step)}"
        return
    if isinstance(grid := step.groups, Indirect):
        yield f"  dispatch {step.entry} indirectly, from byte {grid.offset} of {grid.buffer}"
    else:
        yield f"  dispatch {step.entry} on {' x '.join(map(str, grid))} workgroups"
    entry = wgsl.load(step.shader.wgsl).entries[step.entry]
    variables = {each.name: each for each in entry.variables}
    for binding in step.bindings:
        yield from _binding(binding, variables[binding.variable].type)
    for variable in entry.variables:
        if variable.space == "immediate":
            yield f"    immediates: {len(step.immediates)} bytes"
            yield from _values(Part(variable.name, variable.type), step.immediates)


def _binding(binding: Binding, type_: types.Type) -> Iterator[str]:
    layout, resource = binding.layout, binding.resource
    place = f"    {f'group {layout.group}, ' if layout.group else ''}binding {layout.binding}"
    if isinstance(part := binding.bound, Range):
        yield f"{place}: {part.nbytes} bytes of {_at(part.buffer, part.offset)}"
    elif isinstance(resource, str):
        yield f"{place}: {resource}"
    else:
        yield f"{place}: a uniform of {len(resource)} bytes"
        yield from _values(Part(binding.variable, type_), resource)


def _values(part: Part, data: bytes) -> Iterator[str]:
    """A line for each scalar or vector."""
    if not isinstance(part.type, types.Scalar | types.Vector):
        for inner in part.parts().values():
            yield from _values(inner, data)
        return
    scalars = list(part.scalars())
    numbers = np.frombuffer(data, wgsl.dtype_of(scalars[0].type), len(scalars), part.offset)
    name = re.sub(r"\.(\d+)", r"[\1]", part.path)
    yield f"      at byte {part.offset}, {name}: {scalars[0].type} = {', '.join(map(str, numbers))}"
