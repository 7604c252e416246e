"""A job: one configuration of a kernel as plain data, ready for anything that runs WGSL."""

import hashlib
import operator
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from portbench.errors import UsageError, unknown

DType = Literal["u32", "i32", "f32", "f64"]
Start = Literal["poison", "zero", "data"]
Checks = Literal["all", "bounds", "loops", "none"]

NUMPY_TYPES: dict[DType, str] = {
    "u32": "uint32",
    "i32": "int32",
    "f32": "float32",
    "f64": "float64",
}

# Fills what a kernel has yet to write. It is a NaN as an f32 and, doubled, as an f64.
POISON = 0x7FF8DEAD

# A shader that declares this storage variable reports its subgroup size and active lanes in it.
SUBGROUP_REPORT = "subgroup_report"


def element_bytes(dtype: DType) -> int:
    return 8 if dtype == "f64" else 4


class Buffer(Struct, frozen=True):
    """`count` elements, padded to a multiple of `align` so that shaders can bind them as vectors.

    The padding is poison, and an output's has to stay so.
    """

    dtype: DType
    count: int
    start: Start = "poison"
    align: int = 1
    checked: bool = False

    def __post_init__(self) -> None:
        if self.dtype not in NUMPY_TYPES:
            raise unknown("buffer type", self.dtype, NUMPY_TYPES)
        if self.start not in get_args(Start):
            raise unknown("start", self.start, get_args(Start))
        force_setattr(self, "count", operator.index(self.count))  # it may be numpy's
        if self.count < 1 or self.align < 1:
            raise UsageError(f"a buffer needs at least one element, not {self.count}")

    @property
    def padded_count(self) -> int:
        return -(-self.count // self.align) * self.align

    @property
    def nbytes(self) -> int:
        return self.padded_count * element_bytes(self.dtype)


class Input(Buffer, frozen=True):
    """A buffer that the kernel's `data` fills."""

    start: Start = "data"


class Output(Buffer, frozen=True):
    """A buffer that is compared with the reference. It starts as poison, zero or data."""

    checked: bool = True


class Scratch(Buffer, frozen=True):
    """A buffer that one variant needs between its passes."""


def pad_uniforms(uniforms: bytes) -> bytes:
    """A struct's size is rounded up to its alignment, which a vec4<f64> makes 32."""
    return uniforms + bytes(32 - len(uniforms) % 32)


class Binding(Struct, frozen=True):
    """A resource variable of the shader. With no `buffer`, it takes the pass's uniforms."""

    group: int
    index: int
    kind: Literal["uniform", "read-only-storage", "storage"]
    buffer: str | None


class Pass(Struct, frozen=True, tag=True):
    entry: str
    groups: tuple[int, int, int]
    bindings: tuple[Binding, ...]
    uniforms: bytes = b""


class Copy(Struct, frozen=True, tag=True):
    """The API's own buffer-to-buffer copy."""

    source: str
    target: str
    nbytes: int


class Job(Struct, frozen=True):
    wgsl: str
    steps: tuple[Pass | Copy, ...]
    scratch: dict[str, Buffer] = {}
    min_lanes: int = 0  # the smallest subgroup it is right at; 0 if it uses none
    checks: Checks = "all"
    pilot: bool = False
    origins: tuple[tuple[int, str], ...] = ()  # the line at which each file starts, and its name

    def locate(self, line: int) -> str:
        """Where a line of the module came from."""
        first, name = max((o for o in self.origins if o[0] <= line), default=(1, "source"))
        return f"{name}:{line - first + 1}"

    @property
    def shader_hash(self) -> str:
        return hashlib.sha256(self.wgsl.encode()).hexdigest()[:16]
