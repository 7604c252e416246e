"""Dawn, through wgpudawn: the functions of native.py, and every use of its private interface."""

import os
import re
from collections.abc import Callable, Collection
from typing import Any

import wgpudawn as wgpu
from wgpudawn.backends.dawn import extras
from wgpudawn.backends.dawn._ffi import ffi, lib

from portbench.devices.drivers.driver import BACKEND_NAMES, Dxc
from portbench.devices.wgpu.protocol import TOGGLES_VARIABLE
from portbench.model.adapter import WEBGPU_FEATURES
from portbench.model.job import Checks


def prepare() -> None:
    """Its bindings are compiled, so nothing can be saved."""


def adapter_handles(backend: str, _dxc: Dxc | None) -> list[wgpu.GPUAdapter]:
    """Dawn keeps Chrome's settings, but for the rounding of timestamps."""
    toggles = os.environ.get(TOGGLES_VARIABLE, "").replace(",", " ").split()
    enabled = [name for name in toggles if not name.startswith("-")]
    disabled = [name[1:] for name in toggles if name.startswith("-")]
    if "timestamp_quantization" not in enabled:
        disabled.append("timestamp_quantization")
    extras.set_instance_extras(
        [BACKEND_NAMES[backend]], enable_toggles=enabled, disable_toggles=disabled
    )
    handles: list[wgpu.GPUAdapter] = wgpu.gpu.enumerate_adapters_sync()
    return handles


def features_to_request(handle: wgpu.GPUAdapter) -> list[str]:
    return sorted(WEBGPU_FEATURES.keys() & handle.features)


def feature_names(handle: wgpu.GPUAdapter, requested: Collection[str]) -> tuple[str, ...]:
    immediates = ["immediates"] if handle.limits.get("max-immediate-size") else []
    return tuple(sorted([*(WEBGPU_FEATURES[name] for name in requested), *immediates]))


def selectable_subgroup_sizes(handle: wgpu.GPUAdapter) -> tuple[int, int] | None:
    """wgpudawn's own description of an adapter has made-up sizes."""
    if "subgroup-size-control" not in handle.features:
        return None
    info = ffi.new("WGPUAdapterInfo *")
    lib.wgpuAdapterGetInfo(handle._internal, info)
    sizes = info.subgroupMinSize, info.subgroupMaxSize
    lib.wgpuAdapterInfoFreeMembers(info[0])
    return sizes


def timestamp_period_ns(_device: wgpu.GPUDevice) -> float:
    return 1.0  # Dawn converts the ticks itself


def take_over_waiting(_device: wgpu.GPUDevice, _backend: str) -> Callable[[wgpu.GPUDevice], None]:
    return lambda device: device.queue.on_submitted_work_done_sync()


def shader_module(device: wgpu.GPUDevice, wgsl: str, _checks: Checks) -> wgpu.GPUShaderModule:
    return device.create_shader_module(code=wgsl)


def start_compiling(device: wgpu.GPUDevice, **descriptor: Any) -> Callable[[], Any]:
    """Dawn takes calls from one thread only, and compiles on threads of its own."""
    promise = device.create_compute_pipeline_async(**descriptor)

    def finish() -> Any:
        try:
            return promise.sync_wait()
        except RuntimeError as error:
            raise wgpu.GPUError(str(error).partition(": ")[2]) from None

    return finish


def compiler_message(error: Exception) -> str:
    """Places are spelt as naga spells them, and the trail of API calls is left out."""
    message = str(error).removeprefix("Error while parsing WGSL: ").partition("\n - While ")[0]
    return re.sub(r"^:(?=\d+:\d+ )", "wgsl:", message, flags=re.MULTILINE).strip()
