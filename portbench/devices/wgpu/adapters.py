"""Lists wgpu's adapters and describes them."""

import ctypes
import functools
import os
import platform
import re
import sys
from collections import Counter

import wgpu
from msgspec.structs import replace
from wgpu.backends.wgpu_native.extras import set_instance_extras

from portbench.devices.drivers.driver import Dxc
from portbench.model.adapter import FXC, Adapter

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
# A virtual machine's paravirtual GPU says as little of real hardware as a CPU does.
_SOFTWARE_NAME = re.compile(
    r"llvmpipe|softpipe|swiftshader|basic render driver|paravirtual", re.IGNORECASE
)

# Environment variables that change what a driver compiles or how it runs.
_DRIVER_SWITCHES = ("LP_NATIVE_VECTOR_WIDTH", "LP_NUM_THREADS", "RADV_PERFTEST", "INTEL_SIMD_DEBUG")


@functools.cache
def enumerate_adapters(
    backend: str, dxc: Dxc | None = None
) -> list[tuple[Adapter, wgpu.GPUAdapter]]:
    """A process can ask for one backend only: the first call fixes what wgpu loads."""
    # Always named, since wgpu would not tell which compiler it chose by itself.
    set_instance_extras(
        backends=[_INSTANCE_BACKENDS[backend]],
        dx12_compiler="Dxc" if dxc else "Fxc",
        dxc_path=dxc.path if dxc else None,
    )
    handles = wgpu.gpu.enumerate_adapters_sync()
    adapters = [_describe(handle, backend, ordinal) for ordinal, handle in enumerate(handles)]
    if wine := _wine():
        adapters = [_translated(adapter, wine) for adapter in adapters]
    compiler = (dxc.name if dxc else FXC) if backend == "dx12" else None
    counts = Counter(adapter.gpu for adapter in adapters)
    return [
        (replace(adapter, compiler=compiler, twins=counts[adapter.gpu] - 1), handle)
        for adapter, handle in zip(adapters, handles, strict=True)
    ]


def _wine() -> str | None:
    if sys.platform == "win32" and hasattr(ntdll := ctypes.CDLL("ntdll"), "wine_get_version"):
        ntdll.wine_get_version.restype = ctypes.c_char_p
        return f"Wine {ntdll.wine_get_version().decode()}"
    return None


def _translated(adapter: Adapter, wine: str) -> Adapter:
    """Wine makes up a card, with its ids and driver. Only a software driver's name is its own."""
    is_named = bool(_SOFTWARE_NAME.search(adapter.name))
    return replace(
        adapter,
        name=f"{adapter.name if is_named else _INSTANCE_BACKENDS[adapter.backend]} under Wine",
        vendor="Wine",
        vendor_id=0,
        device_id=0,
        driver=adapter.driver if is_named else wine,
        type="cpu",
        software=True,
        translation=wine,
    )


def _describe(handle: wgpu.GPUAdapter, backend: str, ordinal: int) -> Adapter:
    info = handle.info
    software = info["adapter_type"] == "CPU" or bool(_SOFTWARE_NAME.search(info["device"]))
    # wgpu puts the driver's name in "vendor". On DX12 that is its version, with no description.
    maker, driver = info["vendor"], info["description"]
    if backend == "dx12":
        maker, driver = "", driver or maker
    elif backend == "metal":
        driver = driver or f"macOS {platform.mac_ver()[0]}"
    # Metal gives no vendor id, but its names start with the vendor's.
    vendor = _VENDORS.get(info["vendor_id"]) or maker or re.split(r"\W", info["device"])[0]
    if vendor == "Mesa" and info["device"].startswith("Apple"):  # Honeykrisp gives Mesa's own id
        vendor = "Apple"
    return Adapter(
        name=info["device"],
        vendor=vendor,
        vendor_id=info["vendor_id"],
        device_id=info["device_id"],
        backend=backend,
        ordinal=ordinal,
        driver=driver,
        type="cpu" if software else _TYPES.get(info["adapter_type"], "unknown"),  # type: ignore[arg-type]
        software=software,
        limits=dict(handle.limits),
        f16="shader-f16" in handle.features,
        f64="shader-f64" in handle.features,
        claims_subgroups="subgroup" in handle.features,
        driver_switches={name: os.environ[name] for name in _DRIVER_SWITCHES if name in os.environ},
    )
