"""Answers the parent's requests, one at a time."""

import re

import msgspec
import wgpu

from portbench.devices.wgpu import measure, protocol
from portbench.devices.wgpu.adapters import enumerate_adapters
from portbench.devices.wgpu.arena import Arena, check_the_checker
from portbench.devices.wgpu.clock import Clock
from portbench.devices.wgpu.device import Device
from portbench.devices.wgpu.probe import probe_subgroups
from portbench.devices.wgpu.program import Program
from portbench.devices.wgpu.protocol import Refusal, Reply, Request
from portbench.errors import Shortage, Skip
from portbench.model.adapter import Adapter
from portbench.model.streaming import keep_freed_memory

_OUT_OF_MEMORY = re.compile(r"not enough memory|out of memory", re.IGNORECASE)


class Server:
    _device: Device
    _clock: Clock
    _arena: Arena

    def __init__(self) -> None:
        keep_freed_memory()
        self._failed_write: Refusal | None = None

    def answer(self, request: Request, payload: bytes) -> Reply | None:
        try:
            reply = Reply.of(self._handle(request, payload))
        except (Skip, wgpu.GPUError, RuntimeError) as error:
            reply = Reply(refusal=self._refusal(error, isinstance(request, protocol.Open)))
        if isinstance(request, protocol.Write):
            self._failed_write = self._failed_write or reply.refusal
            return None
        if isinstance(request, protocol.Seal) and self._failed_write:
            reply, self._failed_write = Reply(refusal=self._failed_write), None
        return reply

    def _refusal(self, error: Exception, opening: bool) -> Refusal:
        message = str(error).strip()
        cause = message.rpartition("\n")[2].strip()
        if not opening and self._device.is_lost():
            return Refusal("crashed", f"the device was lost: {cause}")
        if isinstance(error, Skip):
            return Refusal("skipped", message, unjudged=isinstance(error, Shortage))
        if isinstance(error, wgpu.GPUOutOfMemoryError) or _OUT_OF_MEMORY.match(cause):
            return Refusal("skipped", f"the device ran out of memory: {cause}", unjudged=True)
        return Refusal("error", message)

    def _handle(self, request: Request, payload: bytes) -> object:
        match request:
            case protocol.Open():
                return self._open(request)
            case protocol.ProbeSubgroups():
                return probe_subgroups(self._device)
            case protocol.Allocate():
                self._arena.destroy()
                self._device.finish()  # frees the old buffers before the new ones come
                self._arena = Arena(self._device, request.buffers)
            case protocol.Write() if not self._failed_write:
                self._arena.slots[request.buffer].write(request.part, request.offset, payload)
            case protocol.Precompile():
                self._device.precompile(request.jobs)
            case protocol.Trial():
                with Program(self._device, self._arena, request.job) as program:
                    return measure.trial(self._device, self._clock, program, request)
            case protocol.Measure():
                with Program(self._device, self._arena, request.job) as program:
                    return measure.measure(self._device, self._clock, program, request)
        return None

    def _open(self, request: protocol.Open) -> Adapter:
        adapters = enumerate_adapters(request.backend, request.dxc)
        if request.ordinal >= len(adapters):
            raise RuntimeError("the adapter is no longer listed")
        adapter, handle = adapters[request.ordinal]
        self._device = Device(handle, request.limits, adapter.software)
        self._arena = Arena(self._device, {})
        check_the_checker(self._device)
        self._clock = Clock(self._device, adapter.software)
        return msgspec.structs.replace(
            adapter,
            limits=dict(self._device.raw.limits),
            timer=self._clock.timer,
            timer_note=self._clock.fallback_reason,
            timestamp_period_ns=self._clock.period_ns,
        )
