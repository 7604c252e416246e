"""Makes a user's shader report its subgroup size, as the built-in ones do."""

import re

from msgspec.structs import replace

from portbench.model.job import SUBGROUP_REPORT, Binding, Job, Pass
from portbench.wgsl import resources, without_comments

_SIZE = re.compile(r"@\s*builtin\s*\(\s*subgroup_size\s*,?\s*\)\s*(\w+)")
_ADDED = "portbench_subgroup_size"


def with_size_report(job: Job) -> Job:
    """The same job, which also reports the least size among its pipelines, whatever that is."""
    code = without_comments(job.wgsl)
    for entry in {step.entry for step in job.steps if isinstance(step, Pass)}:
        code = re.sub(rf"(\bfn\s+{re.escape(entry)}\s*\()([^{{]*\{{)", _reporting, code, count=1)
    index = 1 + max((each.index for each in resources(code) if each.group == 0), default=-1)
    code += f"\n@group(0) @binding({index}) var<storage, read_write> {SUBGROUP_REPORT}: vec2u;\n"
    binding = Binding(0, index, "storage", SUBGROUP_REPORT)
    steps = tuple(
        replace(step, bindings=(*step.bindings, binding)) if isinstance(step, Pass) else step
        for step in job.steps
    )
    return replace(job, wgsl=code, steps=steps, min_lanes=1)


def _reporting(function: re.Match[str]) -> str:
    opening, parameters = function.groups()
    if (size := _size_among(parameters, function.string)) is None:
        size, opening = _ADDED, f"{opening}@builtin(subgroup_size) {_ADDED}: u32, "
    least = f"{SUBGROUP_REPORT}.x"
    return (
        f"{opening}{parameters} "
        f"if {least} == 0u || {size} < {least} {{ {SUBGROUP_REPORT} = vec2({size}); }}"
    )


def _size_among(parameters: str, code: str) -> str | None:
    """An entry point may take each builtin only once, directly or within a struct."""
    if direct := _SIZE.search(parameters):
        return direct[1]
    structs = dict(re.findall(r"\bstruct\s+(\w+)\s*\{([^}]*)", code))
    for name, kind in re.findall(r"(\w+)\s*:\s*(\w+)", parameters):
        if member := _SIZE.search(structs.get(kind, "")):
            return f"{name}.{member[1]}"
    return None
