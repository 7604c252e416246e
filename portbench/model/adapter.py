"""What is known of an adapter: what its driver says, and what the probes measured."""

import hashlib
import re
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

Timer = Literal["timestamps", "wall"]

WGPU = "wgpu"  # the implementation of WebGPU, unless an adapter names another
DAWN = "dawn"  # Chrome's, outside a browser
UNKNOWN = "unknown"  # the backend under a browser, which does not tell
EMULATOR = "emulator"  # the backend and the implementation of emulated subgroups
FXC = "FXC"  # the HLSL compiler that Windows comes with, which has no subgroups

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
USUAL_LANES = 32

# What WebGPU guarantees everywhere, of the limits that a configuration can exceed.
WEBGPU_DEFAULT_LIMITS = {
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-size-y": 256,
    "max-compute-workgroup-size-z": 64,
    "max-compute-workgroup-storage-size": 16_384,
    "max-compute-workgroups-per-dimension": 65_535,
}
# And of those on what one entry point binds.
WEBGPU_DEFAULT_BINDINGS = {
    "max-bind-groups": 4,
    "max-storage-buffers-per-shader-stage": 8,
    "max-uniform-buffers-per-shader-stage": 12,
    "max-sampled-textures-per-shader-stage": 16,
    "max-storage-textures-per-shader-stage": 4,
    "max-samplers-per-shader-stage": 16,
}

# What portbench asks of Dawn and of browsers. Adapters list each under wgpu's name for it.
WEBGPU_FEATURES = {
    "float32-filterable": "float32-filterable",
    "shader-f16": "shader-f16",
    "subgroup-size-control": "subgroup-size-control",
    "subgroups": "subgroup",
    "texture-formats-tier1": "texture-formats-tier1",
    "texture-formats-tier2": "texture-formats-tier2",
    "timestamp-query": "timestamp-query",
}

VENDORS = {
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
SOFTWARE_NAME = re.compile(
    r"llvmpipe|softpipe|swiftshader|basic render driver|paravirtual", re.IGNORECASE
)

_VERSION = re.compile(r"\d+(\.\d+)+[^\s,)]*")
# What APIs add to the name of a GPU: marks, prefixes, the bus, and a driver's remarks in brackets.
_NAME_TRIMMINGS = re.compile(r"\((R|TM)\)|^Mesa (DRI )?|/PCIe.*|\s\((?![^()]*bits\)).*", re.I)


class AdapterIdentity(NamedTuple):
    """Which adapter of a machine this is, whatever its driver's version."""

    model: str
    backend: str
    implementation: str
    ordinal: int
    driver_switches: frozenset[tuple[str, str]]


class SubgroupProbe(Struct, frozen=True):
    workgroup: int
    size: int
    active_lanes: int  # in the fullest subgroup
    linear: bool  # whether subgroup and lane follow local_invocation_index


class Subgroups(Struct, frozen=True):
    status: Literal["ok", "unsupported", "broken"]
    reason: str | None = None
    size: int | None = None  # the smallest that a probe saw
    operations: dict[str, bool] = {}
    probes: tuple[SubgroupProbe, ...] = ()

    @property
    def largest_size(self) -> int:
        return max((probe.size for probe in self.probes), default=self.size or 0)


class Adapter(Struct, frozen=True, kw_only=True):
    name: str
    vendor: str
    vendor_id: int = 0
    device_id: int = 0
    backend: str
    implementation: str = WGPU  # or "dawn", a browser's name, or "emulator"
    ordinal: int = 0  # among the adapters of its backend, which tells twin cards apart
    twins: int = 0  # other adapters of its backend that have the same name
    driver: str
    type: Literal["discrete", "integrated", "cpu", "unknown"]
    software: bool
    limits: dict[str, int] = {}
    features: tuple[str, ...] = ()  # the optional ones that it was opened with, by wgpu's names
    f16: bool = False
    f64: bool = False
    claims_subgroups: bool = False
    driver_switches: dict[str, str] = {}
    asked_subgroup_size: int | None = None
    selectable_subgroup_sizes: tuple[int, int] | None = None  # the least and the most
    compiler: str | None = None  # of HLSL, on DX12
    translation: str | None = None  # the layer, such as Wine, that stands in for the API
    timer: Timer | None = None
    timer_note: str | None = None  # why timestamps are not used
    timestamp_period_ns: float | None = None
    timestamp_step_ns: float | None = None  # what they were found to be rounded to, if coarse
    subgroups: Subgroups = Subgroups("unsupported", "the adapter was not opened")
    error: str | None = None

    def __post_init__(self) -> None:
        if self.backend == EMULATOR:  # also in a file that does not name the implementation
            msgspec.structs.force_setattr(self, "implementation", EMULATOR)

    @property
    def in_browser(self) -> bool:
        return self.implementation not in (WGPU, DAWN, EMULATOR)

    @property
    def max_binding_bytes(self) -> int:
        limits = self.limits
        return min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])

    @property
    def label(self) -> str:
        details = [route(self.backend, self.implementation)]
        if self.translation:
            details.append("translated software")
        elif self.software:
            details.append("software")
        return f"{self.name} ({', '.join(details)})"

    @property
    def model(self) -> str:
        """The name without the version numbers that some drivers put in it."""
        return _VERSION.sub("", self.name)

    @property
    def identity(self) -> AdapterIdentity:
        switches = frozenset(self.driver_switches.items())
        return AdapterIdentity(
            self.model, self.backend, self.implementation, self.ordinal, switches
        )

    @property
    def gpu(self) -> str:
        """The same for one GPU under each of its APIs."""
        return " ".join(_NAME_TRIMMINGS.sub("", self.model).lower().split())

    @property
    def key(self) -> str:
        """Names this adapter within a result file, whatever its driver's version."""
        facts = self.name, self.backend, self.ordinal, self.driver_switches
        if self.implementation in (WGPU, EMULATOR):  # as in files that do not name it
            return digest(*facts)
        return digest(*facts, self.implementation)


def from_usual(lanes: int) -> int:
    """How many doublings lie between a subgroup size and the usual one."""
    return abs(lanes.bit_length() - USUAL_LANES.bit_length())


def route(backend: str, implementation: str) -> str:
    """How a shader reaches the GPU, such as `vulkan` or `vulkan through dawn`."""
    if backend == UNKNOWN:
        return implementation
    return backend if implementation in (WGPU, backend) else f"{backend} through {implementation}"


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:12]
