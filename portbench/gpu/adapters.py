"""Lists wgpu's adapters and describes them."""

import functools
import os
import re

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from portbench.adapter import Adapter

_INSTANCE_BACKENDS = {"vulkan": "Vulkan", "metal": "Metal", "dx12": "DX12", "gl": "GL"}
_TYPES = {"DiscreteGPU": "discrete", "IntegratedGPU": "integrated", "CPU": "cpu"}
_VENDORS = {
    0x1002: "AMD",
    0x106B: "Apple",
    0x10DE: "NVIDIA",
    0x13B5: "Arm",
    0x1414: "Microsoft",
    0x1AE0: "Google",
    0x5143: "Qualcomm",
    0x8086: "Intel",
    0x10005: "Mesa",
}
_SOFTWARE_NAME = re.compile(r"llvmpipe|softpipe|swiftshader|basic render driver", re.IGNORECASE)

# Environment variables that change what a driver compiles or how it runs.
_DRIVER_SWITCHES = ("LP_NATIVE_VECTOR_WIDTH", "LP_NUM_THREADS", "RADV_PERFTEST", "INTEL_SIMD_DEBUG")


@functools.cache
def enumerate_adapters(backend: str) -> list[tuple[Adapter, wgpu.GPUAdapter]]:
    """A process can ask for one backend only: the first call fixes what wgpu loads."""
    # Left to its default, this call would also force FXC on DX12.
    set_instance_extras(backends=[_INSTANCE_BACKENDS[backend]], dx12_compiler="Undefined")
    handles = wgpu.gpu.enumerate_adapters_sync()
    return [(_describe(handle, backend, ordinal), handle) for ordinal, handle in enumerate(handles)]


def _describe(handle: wgpu.GPUAdapter, backend: str, ordinal: int) -> Adapter:
    info = handle.info
    software = info["adapter_type"] == "CPU" or bool(_SOFTWARE_NAME.search(info["device"]))
    # Metal gives no vendor id, but its device names start with the vendor's.
    vendor = _VENDORS.get(info["vendor_id"]) or info["vendor"] or info["device"].partition(" ")[0]
    return Adapter(
        name=info["device"],
        vendor=vendor,
        vendor_id=info["vendor_id"],
        device_id=info["device_id"],
        backend=backend,
        ordinal=ordinal,
        driver=info["description"],
        type="cpu" if software else _TYPES.get(info["adapter_type"], "unknown"),  # type: ignore[arg-type]
        software=software,
        limits=dict(handle.limits),
        f16="shader-f16" in handle.features,
        f64="shader-f64" in handle.features,
        claims_subgroups="subgroup" in handle.features,
        driver_switches={name: os.environ[name] for name in _DRIVER_SWITCHES if name in os.environ},
    )
