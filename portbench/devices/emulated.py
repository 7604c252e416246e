"""The emulator as a device, so that its resources are set up by the same code as a GPU's."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
import psutil

from portbench.devices.interface import (
    Batch,
    Call,
    Command,
    Completed,
    CopyTexture,
    Device,
    NewBuffer,
    NewResource,
    NewTexture,
    Pipeline,
    Times,
)
from portbench.emulator import resources
from portbench.emulator.resources import Resource, Window
from portbench.model.adapter import EMULATOR, WEBGPU_DEFAULT_LIMITS, Adapter, Subgroups
from portbench.model.job import Clear, Copy, Grid, Indirect, Range, Uniform
from portbench.model.resources import Texture
from portbench.model.work_clock import WorkClock
from portbench.wgsl import ShaderError, tree

# The emulator addresses 4 GiB, and the host needs room for a reference and for outputs too.
MAX_FOOTPRINT = min(3 << 30, psutil.virtual_memory().total // 4 >> 20 << 20)
_MOST_GROUPS_ALONG_AN_AXIS = WEBGPU_DEFAULT_LIMITS["max-compute-workgroups-per-dimension"]


def emulated_adapter(subgroup_size: int) -> Adapter:
    return Adapter(
        name=f"emulated, {subgroup_size} lanes",
        vendor="portbench",
        backend=EMULATOR,
        driver="",
        type="cpu",
        software=True,
        limits=WEBGPU_DEFAULT_LIMITS
        | {f"max-compute-workgroup-size-{axis}": 1024 for axis in "xyz"}
        | {
            "max-compute-workgroups-per-dimension": 2**31,  # a sample runs in any grid
            "max-compute-invocations-per-workgroup": 1024,
            "max-compute-workgroup-storage-size": 2**16,
            "max-storage-buffer-binding-size": MAX_FOOTPRINT,
            "max-buffer-size": MAX_FOOTPRINT,
        },
        features=(
            *("shader-int64", "shader-float32-atomic", "subgroup-barrier", "immediates"),
            *("float32-filterable", "texture-adapter-specific-format-features"),
            "subgroup-size-control",
        ),
        f16=True,
        f64=True,
        subgroups=Subgroups("ok", size=subgroup_size),
    )


class EmulatedDevice(Device):
    """What it runs is checked only while its `machine` watches. It has no timestamps."""

    def __init__(self, is_counting: bool = False) -> None:
        # wasmtime loads a large library, which only emulating needs.
        from portbench.emulator import counting_machine, engine, machine

        super().__init__(WorkClock())
        self.machine = counting_machine.CountingMachine() if is_counting else machine.Machine()
        self.resources: dict[str, Resource] = {}
        self._pipelines: dict[str, tuple[Pipeline, engine.CompiledShader]] = {}

    def open(self) -> Adapter:
        return emulated_adapter(self.machine.conditions.subgroup_size)

    def create(self, resources: Mapping[str, NewResource]) -> None:
        for name, new in resources.items():
            self.resources[name] = self._made(new)

    def _made(self, new: NewResource) -> Resource:
        if isinstance(new, NewBuffer):
            return self.machine.create(new.nbytes)
        if isinstance(new, NewTexture):
            texture = Texture(new.format, new.extent)
            return self.machine.create(texture.nbytes, **resources.texture_fields(texture))
        return self.machine.create(0, **resources.sampler_fields(new.filter, new.modes))

    def destroy(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self.resources:
                self.machine.destroy(self.resources.pop(name))
            self._pipelines.pop(name, None)

    def write(self, resource: str, offset: int, data: memoryview) -> None:
        self.resources[resource].data[offset : offset + data.nbytes] = np.frombuffer(data, np.uint8)

    def compile(self, pipelines: Mapping[str, Pipeline]) -> dict[str, str]:
        refused = {}
        for name, pipeline in pipelines.items():
            try:
                self._pipelines[name] = (
                    pipeline,
                    self.machine.compile(pipeline.wgsl, pipeline.entry),
                )
            except ShaderError as error:
                refused[name] = f"wgsl:{error.line}:{error.column}: {error.cause}"
        return refused

    def submit(self, batch: Batch) -> Completed:
        times = []
        for spans in batch.submits:
            started = time.perf_counter()
            for span in spans:
                for command in [*span.commands] * span.repeats:
                    self._run(command)
            times.append(Times(time.perf_counter() - started, []))
        parts = (self.resources[x.resource].data[x.offset :][: x.nbytes] for x in batch.reads)
        return Completed(times, [part.tobytes() for part in parts])

    def _run(self, command: Command) -> None:
        match command:
            case Call():
                self._dispatch(command)
            case Copy(source, target, nbytes, from_, to):
                self.machine.copy(
                    Window(self.resources[source], from_, nbytes),
                    Window(self.resources[target], to, nbytes),
                )
            case CopyTexture(source, target):
                self.machine.copy(self._window(source), self._window(target))
            case Clear(buffer, offset, nbytes):
                self.machine.clear(Window(self.resources[buffer], offset, nbytes))

    def _dispatch(self, command: Call) -> None:
        pipeline, shader = self._pipelines[command.pipeline]
        given = {
            (layout.group, layout.binding): each
            for layout, each in zip(pipeline.layouts, command.resources, strict=True)
        }
        bound: dict[tree.Variable, Window | bytes] = {}
        for variable in shader.program.shared:
            if variable.group is not None and variable.binding is not None:
                each = given[variable.group, variable.binding]
                bound[variable] = each.contents if isinstance(each, Uniform) else self._window(each)
            elif variable.space == "immediate":
                bound[variable] = command.immediates
        self.machine.dispatch(shader, bound, self.groups_of(command), self.seconds_left(math.inf))

    def _window(self, bound: str | Range) -> Window:
        if isinstance(bound, Range):
            return Window(self.resources[bound.buffer], bound.offset, bound.nbytes)
        return Window.onto(self.resources[bound])

    def groups_of(self, call: Call) -> Grid:
        if not isinstance(call.groups, Indirect):
            return call.groups
        data = self.resources[call.groups.buffer].data
        x, y, z = data[call.groups.offset :][:12].view(np.uint32).tolist()
        # WebGPU skips an indirect dispatch that is past its limit.
        return (x, y, z) if max(x, y, z) <= _MOST_GROUPS_ALONG_AN_AXIS else (0, 0, 0)

    def close(self) -> None:
        self.alive = False
