"""What is known of an adapter: what its driver says, and what the probes measured."""

import hashlib
import re
from typing import Literal

import msgspec
from msgspec import Struct

Timer = Literal["timestamps", "wall"]
AdapterIdentity = tuple[str, str, int, frozenset[tuple[str, str]]]

EMULATOR = "emulator"  # the backend of emulated subgroups
FXC = "FXC"  # the HLSL compiler that Windows comes with, which has no subgroups

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)

# What WebGPU guarantees everywhere, of the limits that a configuration can exceed.
WEBGPU_DEFAULT_LIMITS = {
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-size-y": 256,
    "max-compute-workgroup-size-z": 64,
    "max-compute-workgroup-storage-size": 16_384,
    "max-compute-workgroups-per-dimension": 65_535,
}

_VERSION = re.compile(r"\d+(\.\d+)+[^\s,)]*")
# What APIs add to the name of a GPU: marks, prefixes, the bus, and a driver's remarks in brackets.
_NAME_TRIMMINGS = re.compile(r"\((R|TM)\)|^Mesa (DRI )?|/PCIe.*|\s\((?![^()]*bits\)).*", re.I)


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
    ordinal: int = 0  # among the adapters of its backend, which tells twin cards apart
    twins: int = 0  # other adapters of its backend that have the same name
    driver: str
    type: Literal["discrete", "integrated", "cpu", "unknown"]
    software: bool
    limits: dict[str, int] = {}
    f16: bool = False
    f64: bool = False
    claims_subgroups: bool = False
    driver_switches: dict[str, str] = {}
    asked_subgroup_size: int | None = None
    compiler: str | None = None  # of HLSL, on DX12
    translation: str | None = None  # the layer, such as Wine, that stands in for the API
    timer: Timer | None = None
    timer_note: str | None = None  # why timestamps are not used
    timestamp_period_ns: float | None = None
    subgroups: Subgroups = Subgroups("unsupported", "the adapter was not opened")
    error: str | None = None

    @property
    def max_binding_bytes(self) -> int:
        limits = self.limits
        return min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])

    @property
    def label(self) -> str:
        kind = ", translated software" if self.translation else ", software" * self.software
        return f"{self.name} ({self.backend}{kind})"

    @property
    def model(self) -> str:
        """The name without the version numbers that some drivers put in it."""
        return _VERSION.sub("", self.name)

    @property
    def identity(self) -> AdapterIdentity:
        """Which adapter of a machine this is, whatever its driver's version."""
        return self.model, self.backend, self.ordinal, frozenset(self.driver_switches.items())

    @property
    def gpu(self) -> str:
        """The same for one GPU under each of its APIs."""
        return " ".join(_NAME_TRIMMINGS.sub("", self.model).lower().split())

    @property
    def key(self) -> str:
        """Names this adapter within a result file, whatever its driver's version."""
        return digest(self.name, self.backend, self.ordinal, self.driver_switches)


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:12]
