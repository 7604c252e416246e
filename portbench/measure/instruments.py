"""Makes a job tell what the driver did with it, to explain an answer that came out wrong."""

from msgspec.structs import replace

from portbench import wgsl
from portbench.model.job import Binding, Job, Layout, Pass, Shader
from portbench.model.resources import Scratch

RECORD = "portbench_record"


def recording(job: Job, subgroup_size: bool) -> Job:
    """Each step that runs leaves its subgroup size, or else 1, in its element of RECORD."""
    steps = tuple(
        _recording(step, position, subgroup_size) if isinstance(step, Pass) else step
        for position, step in enumerate(job.steps)
    )
    record = Scratch("u32", len(steps), start="zero")
    return replace(job, steps=steps, scratch=job.scratch | {RECORD: record})


def _recording(step: Pass, position: int, subgroup_size: bool) -> Pass:
    text, index = wgsl.with_record(step.shader.wgsl, step.entry, RECORD, position, subgroup_size)
    binding = Binding(RECORD, Layout(0, index, "buffer", "storage"), RECORD)
    shader = Shader(text, step.shader.origins)
    return replace(step, shader=shader, bindings=(*step.bindings, binding))
