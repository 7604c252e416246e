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

from portbench.devices.drivers.driver import BACKEND_NAMES, Dxc
from portbench.devices.wgpu.library import IS_DAWN, native
from portbench.devices.wgpu.protocol import TOGGLES_VARIABLE
from portbench.model.adapter import DAWN, FXC, SOFTWARE_NAME, VENDORS, WGPU, Adapter

_TYPES = {"DiscreteGPU": "discrete", "IntegratedGPU": "integrated", "CPU": "cpu"}

# Environment variables that change what a driver compiles or how it runs.
_DRIVER_SWITCHES = ("LP_NATIVE_VECTOR_WIDTH", "LP_NUM_THREADS", "RADV_PERFTEST", "INTEL_SIMD_DEBUG")
_SWITCHES = (*_DRIVER_SWITCHES, TOGGLES_VARIABLE) if IS_DAWN else _DRIVER_SWITCHES


@functools.cache
def enumerate_adapters(
    backend: str, dxc: Dxc | None = None
) -> list[tuple[Adapter, wgpu.GPUAdapter]]:
    """A process can ask for one backend only: the first call fixes what wgpu loads."""
    handles = native.adapter_handles(backend, dxc)
    adapters = [_describe(handle, backend, ordinal) for ordinal, handle in enumerate(handles)]
    if wine := _wine():
        adapters = [_translated(adapter, wine) for adapter in adapters]
    compiler = (dxc.name if dxc else FXC) if backend == "dx12" and not IS_DAWN else None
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
    is_named = bool(SOFTWARE_NAME.search(adapter.name))
    return replace(
        adapter,
        name=f"{adapter.name if is_named else BACKEND_NAMES[adapter.backend]} under Wine",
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
    software = info["adapter_type"] == "CPU" or bool(SOFTWARE_NAME.search(info["device"]))
    # wgpu puts the driver's name in "vendor". On DX12 that is its version, with no description.
    maker, driver = info["vendor"], info["description"]
    if IS_DAWN:  # it puts the driver's name before its version
        driver = driver.removeprefix(f"{maker}: ")
    if backend == "dx12":
        maker, driver = "", driver or maker
    elif backend == "metal":
        driver = driver or f"macOS {platform.mac_ver()[0]}"
    # Metal gives no vendor id, but its names start with the vendor's.
    vendor = VENDORS.get(info["vendor_id"]) or maker or re.split(r"\W", info["device"])[0]
    if vendor == "Mesa" and info["device"].startswith("Apple"):  # Honeykrisp gives Mesa's own id
        vendor = "Apple"
    features = native.feature_names(handle, native.features_to_request(handle))
    return Adapter(
        name=info["device"],
        vendor=vendor,
        vendor_id=info["vendor_id"],
        device_id=info["device_id"],
        backend=backend,
        implementation=DAWN if IS_DAWN else WGPU,
        ordinal=ordinal,
        driver=driver,
        type="cpu" if software else _TYPES.get(info["adapter_type"], "unknown"),  # type: ignore[arg-type]
        software=software,
        limits=dict(handle.limits),
        f16="shader-f16" in features,
        f64="shader-f64" in features,
        claims_subgroups="subgroup" in features,
        selectable_subgroup_sizes=native.selectable_subgroup_sizes(handle),
        driver_switches={name: os.environ[name] for name in _SWITCHES if name in os.environ},
    )
