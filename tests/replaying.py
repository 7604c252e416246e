"""Stores a job, or replays a recording with nothing but its steps, to show that it is complete."""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from portbench import wgsl
from portbench.model.job import Job, Shader
from portbench.model.kernel import Dispatch
from portbench.model.recording import Dispatched, ReadBack, Unreplayable
from portbench.model.stored_job import StoredJob
from portbench.plan.passes import build_pass


def store(problem, job):
    """With the problem's inputs, and without its reference."""
    contents = defaultdict(bytes)
    for piece in problem.pieces():
        if piece.part == "data":
            contents[piece.buffer] += piece.values.view(np.uint8).tobytes()
    return StoredJob(job, problem.buffers, dict(contents))


def _pass(recording, step, resources):
    pipeline = recording.pipelines[step.pipeline]
    constants = {name: int(x) if x.is_integer() else x for name, x in pipeline.constants.items()}
    declared = wgsl.load(pipeline.wgsl).definitions("override")
    unset = {name: 1 for name, each in declared.items() if not each.value}  # other entries' ones
    shader = Shader(wgsl.with_constants(pipeline.wgsl, unset | constants)[0])
    dispatch = Dispatch(groups=step.groups, entry=pipeline.entry, bind=step.bind)
    return build_pass(shader, dispatch, resources)


def replayed(recording, device, runner):
    """Each of the device's read-backs, with the bytes that a replay has there."""
    resources, contents, waiting = dict(device.resources), dict(device.contents), []
    for step in device.steps:
        if isinstance(step, Dispatched):
            waiting.append(_pass(recording, step, resources))
        elif isinstance(step, ReadBack):
            if waiting:
                stored = StoredJob(Job(tuple(waiting)), resources, contents)
                arrays = runner.replay(stored, 120)
                contents |= {name: array.tobytes() for name, array in arrays.items()}
                resources = {
                    name: replace(each, start="data") if name in arrays else each
                    for name, each in resources.items()
                }
                waiting = []
            yield step, contents[step.resource][step.offset :][: len(step.contents)]
        elif not isinstance(step, Unreplayable):
            waiting.append(step)
