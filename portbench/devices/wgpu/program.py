"""A job bound to the buffers of a problem."""

import struct
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

import wgpu

from portbench.devices.wgpu.arena import Arena
from portbench.devices.wgpu.device import Call, Device
from portbench.errors import Skip
from portbench.model.job import SUBGROUP_REPORT, Copy, Job, Pass
from portbench.model.kernel import ceil_div


class Program:
    def __init__(self, device: Device, arena: Arena, job: Job) -> None:
        self._device, self._arena, self._job = device, arena, job
        self._scratch = Arena(device, job.scratch)
        self._slots = arena.slots | self._scratch.slots
        self._report = device.buffer(16)
        self._buffers = {name: slot.live for name, slot in self._slots.items()}
        self._buffers[SUBGROUP_REPORT] = self._report
        self._steps = [self._bind(step) for step in job.steps]

        # What starts as zero, or as data and is then updated in place, cannot just be run again.
        self._consumed = [
            slot
            for slot in self._slots.values()
            if slot.spec.start == "zero" or (slot.spec.start == "data" and slot.spec.checked)
        ]

    def __enter__(self) -> "Program":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._scratch.destroy()

    def _bind(self, step: Pass | Copy) -> Call | Copy:
        if isinstance(step, Copy):
            self._slots[step.target].keep_original()
            return step
        for binding in step.bindings:
            if binding.kind == "storage" and binding.buffer in self._slots:
                self._slots[binding.buffer].keep_original()
        return self._device.call(
            self._job.wgsl,
            self._buffers,
            step.groups,
            step.uniforms,
            entry=step.entry,
            bindings=step.bindings,
            checks=self._job.checks,
        )

    @property
    def repeatable(self) -> bool:
        """Whether runs can follow each other with no reset between them."""
        return not self._consumed

    def reset(self) -> None:
        encoder = self._device.raw.create_command_encoder()
        for slot in self._slots.values():
            slot.reset(encoder)
        self._device.finish(encoder)

    def rewind(self, encoder: wgpu.GPUCommandEncoder) -> None:
        for slot in self._consumed:
            slot.reset(encoder)

    def encode(
        self,
        encoder: wgpu.GPUCommandEncoder,
        runs: int = 1,
        timestamps: Callable[[bool, bool], Any] = lambda first, last: None,
    ) -> None:
        """Records `runs` runs. `timestamps` gives the writes for the first and the last pass."""
        batches = _batches(self._with_markers(self._steps * runs))
        for position, batch in enumerate(batches):
            if isinstance(batch, Copy):
                source, target = self._buffers[batch.source], self._buffers[batch.target]
                encoder.copy_buffer_to_buffer(source, 0, target, 0, batch.nbytes)
                continue
            writes = timestamps(position == 0, position == len(batches) - 1)
            compute_pass = encoder.begin_compute_pass(timestamp_writes=writes)
            for call in batch:
                call.record(compute_pass)
            compute_pass.end()

    def encode_fraction(self, encoder: wgpu.GPUCommandEncoder, divisor: int) -> None:
        """Records one run with each grid cut short along its longest side."""
        for step in self._steps:
            if isinstance(step, Call):
                groups = list(step.groups)
                groups[groups.index(max(groups))] = ceil_div(max(groups), divisor)
                step._replace(groups=groups).encode(encoder)

    def _with_markers(self, steps: list[Call | Copy]) -> list[Call | Copy]:
        """Only passes take timestamps, so a copy at either end gets one that depends on it."""

        def marker(step: Call | Copy) -> list[Call | Copy]:
            return [self._slots[step.target].poison_call(0)] if isinstance(step, Copy) else []

        return marker(steps[0]) + steps + marker(steps[-1])

    def reported_subgroup_size(self) -> int | None:
        """Reads what the pipeline saw, and skips the job if it cannot be right at that size."""
        if not self._job.min_lanes:
            return None
        size, active_lanes = struct.unpack("<2I", self._device.read(self._report, 0, 8))
        if size and min(size, active_lanes) < self._job.min_lanes:
            raise Skip(
                f"needs {self._job.min_lanes} lanes; the driver compiled this pipeline for "
                f"{size}, with {active_lanes} active"
            )
        return int(size) or None

    def fault(self) -> str | None:
        return self._arena.fault()


def _batches(steps: Sequence[Call | Copy]) -> list[list[Call] | Copy]:
    """Gathers neighbouring dispatches, which can share a compute pass."""
    batches: list[list[Call] | Copy] = []
    for step in steps:
        if isinstance(step, Copy):
            batches.append(step)
        elif batches and isinstance(batches[-1], list):
            batches[-1].append(step)
        else:
            batches.append([step])
    return batches
