"""Asks whether the driver, and not the shader, is to blame for a wrong answer."""

import contextlib
import math

from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import CaseFailure, Skip
from portbench.measure.outcome import Outcome
from portbench.measure.trial import LoadedProblem
from portbench.model.adapter import SUBGROUP_SIZES, Adapter
from portbench.model.job import Binding, Indirect, Job, Layout, Pass, Shader
from portbench.model.resources import Scratch

_RECORD = "portbench_record"


def explain_wrong(wrong: Outcome, job: Job, loaded: LoadedProblem, adapter: Adapter) -> None:
    """Raises Skip if the driver did not run the job as it needs to be run."""
    # A shader that does not report its size may have had fewer lanes than it says it needs.
    doubts_size = job.min_lanes > min(SUBGROUP_SIZES) and wrong.subgroup_size is None
    may_drop = adapter.backend == "metal"
    record: list[int] = []
    if doubts_size or may_drop:
        with contextlib.suppress(CaseFailure):
            record = loaded.scratch_after(_recording(job, doubts_size), _RECORD).tolist()
    for step, size in zip(job.steps, record, strict=False):
        if doubts_size and 0 < size < job.min_lanes:
            raise Skip(f"needs {job.min_lanes} lanes; the driver compiled this shader for {size}")
        if may_drop and not size and isinstance(step, Pass) and _has_work(step):
            raise Skip(
                f"Metal dropped the dispatch of `{step.entry}`: its {math.prod(step.workgroup)} "
                "invocations pass this pipeline's own thread limit, which falls as a shader uses "
                "more registers"
            )
    if adapter.software and "Mesa 22" in adapter.driver:
        wrong.reason = f"{wrong.reason}. Mesa 22 ends loops after 65,535 iterations in all"


def _has_work(step: Pass) -> bool:
    return not isinstance(step.groups, Indirect) and min(step.groups) > 0


def _recording(job: Job, subgroup_size: bool) -> Job:
    """Each step that runs leaves its subgroup size, or else 1, in its element of the record."""
    steps = tuple(
        _recording_pass(step, position, subgroup_size) if isinstance(step, Pass) else step
        for position, step in enumerate(job.steps)
    )
    record = Scratch("u32", len(steps), start="zero")
    return replace(job, steps=steps, scratch=job.scratch | {_RECORD: record})


def _recording_pass(step: Pass, position: int, subgroup_size: bool) -> Pass:
    text, index = wgsl.with_record(step.shader.wgsl, step.entry, _RECORD, position, subgroup_size)
    binding = Binding(_RECORD, Layout(0, index, "buffer", "storage"), _RECORD)
    shader = Shader(text, step.shader.origins)
    return replace(step, shader=shader, bindings=(*step.bindings, binding))
