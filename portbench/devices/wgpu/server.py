"""Answers the parent's requests, one at a time."""

import re

import wgpu

from portbench.devices import remote
from portbench.devices.remote import Troubled
from portbench.devices.wgpu import protocol
from portbench.devices.wgpu.adapters import enumerate_adapters
from portbench.devices.wgpu.gpu import Gpu
from portbench.devices.wgpu.protocol import Reply, Request
from portbench.model.streaming import keep_freed_memory

# Running out of memory may arrive as a validation error.
_OUT_OF_MEMORY = re.compile(r"^\s*(not enough memory|out of memory)", re.IGNORECASE | re.MULTILINE)


class Server:
    def __init__(self) -> None:
        keep_freed_memory()
        self._gpu: Gpu | None = None
        self._untold: Troubled | None = None

    def answer(self, request: Request, payload: bytes) -> Reply | None:
        """The trouble of a message that gets no reply is the reply to the next request."""
        value = None
        if self._untold is None or isinstance(request, remote.Destroy):
            try:
                value = self._handle(request, payload)
            except (wgpu.GPUError, RuntimeError, MemoryError) as error:
                self._untold = self._troubled(error)
        if isinstance(request, remote.Write | remote.Destroy):
            return None
        troubled, self._untold = self._untold, None
        return Reply(troubled=troubled) if troubled else Reply.of(value)

    def _troubled(self, error: Exception) -> Troubled:
        message = str(error).strip()
        if self._gpu and self._gpu.is_lost():
            return Troubled("lost", message)
        if isinstance(error, NotImplementedError):
            return Troubled("unsupported", message)
        is_shortage = isinstance(error, wgpu.GPUOutOfMemoryError | MemoryError)
        if is_shortage or _OUT_OF_MEMORY.search(message):
            return Troubled("out-of-memory", message)
        return Troubled("invalid", message)

    def _handle(self, request: Request, payload: bytes) -> object:
        if isinstance(request, protocol.Open):
            adapters = enumerate_adapters(request.backend, request.dxc)
            if request.ordinal >= len(adapters):
                raise RuntimeError("the adapter is no longer listed")
            self._gpu = Gpu(*adapters[request.ordinal], request.limits)
            return self._gpu.adapter
        assert self._gpu is not None
        match request:
            case remote.Create():
                self._gpu.create(request.resources)
            case remote.Destroy():
                self._gpu.destroy(request.names)
            case remote.Write():
                self._gpu.write(request.resource, request.offset, payload)
            case remote.Compile():
                return self._gpu.compile(request.pipelines)
            case remote.Run():
                return self._gpu.run(request.batch)
        return None
