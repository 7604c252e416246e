"""An open device: buffers, pipelines and bind groups."""

import functools
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import wgpu

from portbench import wgsl
from portbench.devices.wgpu import native
from portbench.errors import Shortage
from portbench.model.job import Binding, Checks, Job, Pass, pad_uniforms

# All rivals get one feature set, since enabling subgroups can change how any pipeline compiles.
# The feature is `subgroup`: asking for `subgroups` succeeds and enables nothing.
_FEATURES = {"subgroup", "timestamp-query", "shader-f16", "shader-f64"}
# A software driver's pipelines take megabytes of host memory each, so it keeps just enough for
# the longest default race.
_CACHED_PIPELINES, _CACHED_SOFTWARE_PIPELINES = 192, 56
_MOST_STAGED_BYTES = 2**24  # writes wait in host memory until the next submit

_USAGE = wgpu.BufferUsage
_GENERAL_USAGE = _USAGE.STORAGE | _USAGE.UNIFORM | _USAGE.COPY_SRC | _USAGE.COPY_DST

Slot = tuple[int, int, str]  # group, index and kind of a binding


class Call(NamedTuple):
    """A dispatch with all that it binds."""

    pipeline: wgpu.GPUComputePipeline
    bind_groups: Sequence[wgpu.GPUBindGroup]
    groups: Sequence[int]

    def record(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        compute_pass.set_pipeline(self.pipeline)
        for index, bind_group in enumerate(self.bind_groups):
            compute_pass.set_bind_group(index, bind_group)
        compute_pass.dispatch_workgroups(*self.groups)

    def encode(self, encoder: wgpu.GPUCommandEncoder) -> None:
        compute_pass = encoder.begin_compute_pass()
        self.record(compute_pass)
        compute_pass.end()


class Device:
    def __init__(self, adapter: wgpu.GPUAdapter, limits: Mapping[str, int], software: bool) -> None:
        self.raw = adapter.request_device_sync(
            required_features=sorted(_FEATURES & adapter.features), required_limits=dict(limits)
        )
        native.stop_polling_thread(self.raw)
        cached = _CACHED_SOFTWARE_PIPELINES if software else _CACHED_PIPELINES
        self._pipeline = functools.lru_cache(cached)(self._compile)
        self._staged_bytes = 0

    def buffer(self, nbytes: int) -> wgpu.GPUBuffer:
        try:
            return self.raw.create_buffer(size=nbytes, usage=_GENERAL_USAGE)
        except wgpu.GPUError as error:  # out of memory arrives as a validation error
            cause = str(error).strip().splitlines()[-1].strip()
            raise Shortage(f"the device could not allocate {nbytes:,} bytes: {cause}") from None

    def write(self, buffer: wgpu.GPUBuffer, offset: int, data: bytes) -> None:
        self.raw.queue.write_buffer(buffer, offset, data)
        self._staged_bytes += len(data)
        if self._staged_bytes > _MOST_STAGED_BYTES:
            self.finish()

    def read(self, buffer: wgpu.GPUBuffer, offset: int = 0, nbytes: int | None = None) -> bytes:
        nbytes = nbytes or buffer.size
        staging = self.raw.create_buffer(size=nbytes, usage=_USAGE.COPY_DST | _USAGE.MAP_READ)
        encoder = self.raw.create_command_encoder()
        encoder.copy_buffer_to_buffer(buffer, offset, staging, 0, nbytes)
        self.finish(encoder)
        mapped = staging.map_async("READ")
        native.wait_until_idle(self.raw)
        mapped.sync_wait()
        data = bytes(staging.read_mapped())
        staging.destroy()
        return data

    def is_lost(self) -> bool:
        """wgpu-py only logs the loss of a device, so see whether it can still be read."""
        try:
            self.read(self.raw.create_buffer(size=4, usage=_GENERAL_USAGE))
        except (wgpu.GPUError, RuntimeError):
            return True
        return False

    def finish(self, encoder: wgpu.GPUCommandEncoder | None = None) -> None:
        """Submits the commands and any pending writes, and waits for them."""
        self.submit([encoder.finish()] if encoder else [])

    def submit(self, commands: Sequence[wgpu.GPUCommandBuffer]) -> None:
        self.raw.queue.submit(commands)
        native.wait_until_idle(self.raw)
        self._staged_bytes = 0

    def call(
        self,
        source: str,
        buffers: Mapping[str, wgpu.GPUBuffer],
        groups: Sequence[int],
        uniforms: bytes = b"",
        *,
        entry: str = "main",
        bindings: Sequence[Binding] | None = None,
        checks: Checks = "all",
    ) -> Call:
        """Binds each variable to its buffer, or else to the uniforms."""
        bindings = wgsl.resources(source) if bindings is None else bindings
        pipeline, layouts = self._pipeline(source, entry, _slots(bindings), checks)

        def resource(binding: Binding) -> wgpu.GPUBuffer:
            if binding.buffer and binding.buffer in buffers:
                return buffers[binding.buffer]
            padded = pad_uniforms(uniforms)
            return self.raw.create_buffer_with_data(data=padded, usage=_USAGE.UNIFORM)

        bind_groups = [
            self.raw.create_bind_group(
                layout=layout,
                entries=[
                    {"binding": binding.index, "resource": {"buffer": resource(binding)}}
                    for binding in bindings
                    if binding.group == group
                ],
            )
            for group, layout in enumerate(layouts)
        ]
        return Call(pipeline, bind_groups, groups)

    def precompile(self, jobs: Sequence[Job]) -> None:
        passes = {
            (job.wgsl, step.entry, _slots(step.bindings), job.checks)
            for job in jobs
            for step in job.steps
            if isinstance(step, Pass)
        }
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for arguments in passes:
                pool.submit(self._pipeline, *arguments)

    def _compile(
        self, source: str, entry: str, slots: tuple[Slot, ...], checks: Checks
    ) -> tuple[wgpu.GPUComputePipeline, list[wgpu.GPUBindGroupLayout]]:
        # The automatic layout drops unused bindings, after which the bind group fails.
        layouts = [
            self.raw.create_bind_group_layout(
                entries=[
                    {
                        "binding": index,
                        "visibility": wgpu.ShaderStage.COMPUTE,
                        "buffer": {"type": kind},
                    }
                    for slot_group, index, kind in slots
                    if slot_group == group
                ]
            )
            for group in range(max((slot[0] + 1 for slot in slots), default=0))
        ]
        pipeline = self.raw.create_compute_pipeline(
            layout=self.raw.create_pipeline_layout(bind_group_layouts=layouts),
            compute={
                "module": native.shader_module(self.raw, source, checks),
                "entry_point": entry,
            },
        )
        return pipeline, layouts


def _slots(bindings: Sequence[Binding]) -> tuple[Slot, ...]:
    return tuple((binding.group, binding.index, binding.kind) for binding in bindings)


@functools.cache
def harness_shader(name: str) -> str:
    return wgsl.read_shader(wgsl.SHADERS / "harness" / f"{name}.wgsl")
