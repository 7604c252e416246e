"""Every use of wgpu-py's private interface."""

import re
import time
from types import SimpleNamespace
from typing import Any

import wgpu
from cffi import model
from wgpu.backends.wgpu_native import _api
from wgpu.backends.wgpu_native._ffi import ffi, lib

from portbench.model.job import Checks

_BOUNDS_CHECKS, _LOOP_BOUNDING = 1, 2
_POLL_SECONDS = 5e-5
_CHECK_FLAGS = {"bounds": _BOUNDS_CHECKS, "loops": _LOOP_BOUNDING, "none": 0}


def shortcut_type_lookups() -> None:
    """Saves over a second of each worker's start.

    For every new spelling of a type, such as `WGPULimits *`, cffi parses all its typedefs again.
    wgpu-py's spellings are simple enough to look up directly.
    """
    parser = ffi._parser
    parse_in_full = parser.parse_type

    def parse_type(spelling: str) -> Any:
        match = re.fullmatch(r"(\w+) *(\*|\[\]|) *", spelling)
        if not match or not (typedef := parser._declarations.get(f"typedef {match[1]}")):
            return parse_in_full(spelling)
        base = typedef[0]
        return {"": base, "*": model.PointerType(base), "[]": model.ArrayType(base, None)}[match[2]]

    parser.parse_type = parse_type


def timestamp_period_ns(device: wgpu.GPUDevice) -> float:
    """Timestamps are raw ticks, and wgpu-py has no public way to ask how long one is."""
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))


def stop_polling_thread(device: wgpu.GPUDevice) -> None:
    """Leaves all waiting to `wait_until_idle`, so that no poll can race a map or a destroy."""
    device._poller.stop()
    device._poller.get_token = lambda: SimpleNamespace(set_done=lambda: None)


def wait_until_idle(device: wgpu.GPUDevice) -> None:
    """Blocks in the driver, then runs the callbacks that are due."""
    device._poll_wait()


def poll_until_idle(device: wgpu.GPUDevice) -> None:
    """Never blocks in the driver. The parent ends it at the case's deadline."""
    while not _api.libf.wgpuDevicePoll(device._internal, False, ffi.NULL):
        time.sleep(_POLL_SECONDS)


def shader_module(device: wgpu.GPUDevice, wgsl: str, checks: Checks) -> wgpu.GPUShaderModule:
    if checks == "all":
        return device.create_shader_module(code=wgsl)
    create: Any = getattr(_api.libf, "wgpuDeviceCreateShaderModuleTrusted", None)
    if create is None:
        raise NotImplementedError(
            f"wgpu {wgpu.__version__} has no call that switches runtime checks off"
        )
    source = _api.new_struct_p("WGPUShaderSourceWGSL *", code=_api.to_c_string_view(wgsl))
    source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
    descriptor = _api.new_struct_p(
        "WGPUShaderModuleDescriptor *",
        nextInChain=ffi.cast("WGPUChainedStruct *", source),
        label=_api.to_c_string_view(""),
    )
    return _api.GPUShaderModule(
        "", create(device._internal, descriptor, _CHECK_FLAGS[checks]), device
    )
