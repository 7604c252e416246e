"""What shows without running a job: limits, what browsers refuse, and wgpu's wrong layouts."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from portbench import wgsl
from portbench.devices import tint
from portbench.model import driver_bugs
from portbench.model.findings import Finding
from portbench.model.job import Job, Pass, Shader
from portbench.model.resources import Resource
from portbench.plan.needs import (
    DEFAULT_LIMITS,
    DEFAULT_RESOURCE_LIMITS,
    binding_needs,
    needs_past,
    pass_needs,
)
from portbench.wgsl import types

# Tint would stop at the first of these, and their users know that browsers lack them.
_NATIVE_ONLY: dict[wgsl.Feature, str] = {
    "f64": "f64",
    "int64": "64-bit integers",
    "float32_atomic": "f32 atomics",
    "texture_atomic": "texture atomics",
    "subgroup_barrier": "subgroupBarrier",
    "subgroup_matrix": "subgroup matrices",
    "binding_array": "binding arrays",
    "ray_query": "ray queries",
}


class Reader:
    """Asks Tint about each shader once."""

    def __init__(self) -> None:
        self.no_tint: str | None = None  # why it did not run
        self._refusals: dict[Shader, list[tint.Refusal]] = {}

    def prepare(self, jobs: Iterable[Job]) -> None:
        """Tint takes longer to start than to read a hundred shaders."""
        shaders = dict.fromkeys(shader for job in jobs for shader in job.shaders)
        new = [each for each in shaders if each not in self._refusals and not _native_only(each)]
        if new and not self.no_tint:
            try:
                answers = tint.refusals([wgsl.for_browser(x.wgsl, keep_lines=True) for x in new])
                self._refusals.update(zip(new, answers, strict=True))
            except tint.NoTint as why:
                self.no_tint = str(why)

    def findings(self, job: Job, buffers: Mapping[str, Resource]) -> Iterator[Finding]:
        for shader in job.shaders:
            yield from _native_only(shader)
            yield from (_rejected(shader, each) for each in self._refusals.get(shader, ()))
        for step in job.passes:
            entry = wgsl.load(step.shader.wgsl).entry(step.entry)
            yield from _limits(step, entry, {**buffers, **job.scratch})
            for variable in entry.resources:
                if [*_offsets(variable.type)] != [*_offsets(_as_wgpu_lays_out(variable.type))]:
                    yield driver_bugs.NESTED_ALIGNMENT.at(*step.shader.locate(variable.line))


def _native_only(shader: Shader) -> list[Finding]:
    module = wgsl.load(shader.wgsl)
    if used := module.features & _NATIVE_ONLY.keys():
        first = next(x for name, x in module.pieces.items() if module.features_of([name]) & used)
        start, names = first.start, " and ".join(_NATIVE_ONLY[each] for each in sorted(used))
    elif enabled := sorted(name for name in module.directives if name.startswith("wgpu_")):
        start, names = module.source.code.index(enabled[0]), " and ".join(enabled)
    else:
        return []
    line, _ = module.source.position(start)
    message = f"WebGPU has no {names}, so no browser takes this module, and Tint did not check it"
    advice = "if it is only for native wgpu, write `// portbench: allow rejected` on this line"
    return [Finding("rejected", "warning", *shader.locate(line), message, advice)]


def _rejected(shader: Shader, refusal: tint.Refusal) -> Finding:
    line, text = refusal.error
    notes = (f"; {shader.locate(note.line or 1)}: {note.text}" for note in refusal.notes)
    message = f"Tint, which is Chrome's compiler, refuses this: {text}{''.join(notes)}"
    return Finding("rejected", "error", *shader.locate(line or 1), message)


def _limits(
    step: Pass, entry: wgsl.EntryPoint, resources: Mapping[str, Resource]
) -> Iterator[Finding]:
    promised = DEFAULT_LIMITS | DEFAULT_RESOURCE_LIMITS

    def past(name: str, need: int, line: int) -> Finding:
        message = f"needs a {name} of {need:,}, and WebGPU promises {promised[name]:,}"
        return Finding("limit", "warning", *step.shader.locate(line), message, variable=name)

    for name, need in needs_past(pass_needs(step), promised).items():
        line = entry.line
        if name == "max-compute-workgroup-storage-size":
            shared = (each for each in entry.variables if each.space == "workgroup")
            line = max(shared, key=lambda each: each.type.size).line
        yield past(name, need, line)
    lines = {variable.name: variable.line for variable in entry.resources}
    for binding in step.bindings:
        for name, need in needs_past(binding_needs(binding, resources), promised).items():
            yield past(name, need, lines[binding.variable])


def _as_wgpu_lays_out(type_: types.Type) -> types.Type:
    """There, a struct is aligned as its members' types are, whatever @align they have."""
    if isinstance(type_, types.Array):
        return types.Array(_as_wgpu_lays_out(type_.element), type_.count)
    if not isinstance(type_, types.Struct):
        return type_
    members = [dataclasses.replace(x, type=_as_wgpu_lays_out(x.type)) for x in type_.members]
    align = max(member.type.align for member in members)
    return dataclasses.replace(types.lay_out(type_.name, members), byte_align=align)


def _offsets(type_: types.Type) -> Iterator[int]:
    if isinstance(type_, types.Array):
        yield type_.stride
        yield from _offsets(type_.element)
    elif isinstance(type_, types.Struct):
        for member in type_.members:
            yield member.offset
            yield from _offsets(member.type)
