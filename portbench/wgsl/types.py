"""WGSL's types, and how each is laid out in bytes. Equal types compare equal and hash alike."""

from dataclasses import dataclass, field, replace
from typing import Literal

Space = Literal["function", "private", "workgroup", "uniform", "storage", "immediate", "handle"]
Access = Literal["read", "write", "read_write"]


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class Type:
    """`size` and `align` are in bytes. A runtime-sized array counts as having no elements."""

    @property
    def size(self) -> int:
        return 0

    @property
    def align(self) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class Scalar(Type):
    """There is one instance of each, below, so `is` compares them."""

    name: str
    kind: Literal["bool", "signed", "unsigned", "float"]
    bits: int
    is_abstract: bool = False

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def align(self) -> int:
        return self.size

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name


BOOL = Scalar("bool", "bool", 32)
I32 = Scalar("i32", "signed", 32)
U32 = Scalar("u32", "unsigned", 32)
I64 = Scalar("i64", "signed", 64)
U64 = Scalar("u64", "unsigned", 64)
F16 = Scalar("f16", "float", 16)
F32 = Scalar("f32", "float", 32)
F64 = Scalar("f64", "float", 64)
ABSTRACT_INT = Scalar("abstract-int", "signed", 64, is_abstract=True)
ABSTRACT_FLOAT = Scalar("abstract-float", "float", 64, is_abstract=True)
SCALARS = {each.name: each for each in (BOOL, I32, U32, I64, U64, F16, F32, F64)}


@dataclass(frozen=True)
class Vector(Type):
    element: Scalar
    count: int

    @property
    def size(self) -> int:
        return self.element.size * self.count

    @property
    def align(self) -> int:
        return self.element.size * round_up(self.count, 2)

    @property
    def stride(self) -> int:
        return self.element.size

    def __str__(self) -> str:
        return f"vec{self.count}<{self.element}>"


@dataclass(frozen=True)
class Matrix(Type):
    """Stored and indexed by column."""

    element: Scalar
    columns: int
    rows: int

    @property
    def column(self) -> Vector:
        return Vector(self.element, self.rows)

    @property
    def size(self) -> int:
        return self.columns * self.stride

    @property
    def align(self) -> int:
        return self.column.align

    @property
    def stride(self) -> int:
        return self.column.align

    def __str__(self) -> str:
        return f"mat{self.columns}x{self.rows}<{self.element}>"


@dataclass(frozen=True)
class Atomic(Type):
    element: Scalar

    @property
    def size(self) -> int:
        return self.element.size

    @property
    def align(self) -> int:
        return self.element.align

    def __str__(self) -> str:
        return f"atomic<{self.element}>"


@dataclass(frozen=True)
class Array(Type):
    element: Type
    count: int | None  # None when the buffer's size decides

    @property
    def size(self) -> int:
        return (self.count or 0) * self.stride

    @property
    def align(self) -> int:
        return self.element.align

    @property
    def stride(self) -> int:
        return round_up(self.element.size, self.element.align)

    def __str__(self) -> str:
        count = "" if self.count is None else f", {self.count}"
        return f"array<{self.element}{count}>"


@dataclass(frozen=True)
class Member:
    name: str
    type: Type
    offset: int
    builtin: str | None = None  # the name in its @builtin
    stated_align: int | None = None
    stated_size: int | None = None

    @property
    def align(self) -> int:
        return self.stated_align or self.type.align

    @property
    def size(self) -> int:
        return self.stated_size or self.type.size


@dataclass(frozen=True)
class Struct(Type):
    name: str
    members: tuple[Member, ...] = field(hash=False)
    byte_size: int
    byte_align: int

    @property
    def size(self) -> int:
        return self.byte_size

    @property
    def align(self) -> int:
        return self.byte_align

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Pointer(Type):
    space: Space
    store: Type
    access: Access

    def __str__(self) -> str:
        return f"ptr<{self.space}, {self.store}, {self.access}>"


@dataclass(frozen=True)
class Reference(Type):
    """The type of an expression that names memory, such as `a[i]` before it is loaded."""

    space: Space
    store: Type
    access: Access

    def __str__(self) -> str:
        return f"ref<{self.space}, {self.store}, {self.access}>"


@dataclass(frozen=True)
class Texture(Type):
    name: str  # as WGSL spells it, such as texture_storage_2d_array
    kind: Literal["sampled", "storage", "depth", "multisampled", "depth_multisampled", "external"]
    dimension: Literal["1d", "2d", "2d_array", "3d", "cube", "cube_array"]
    element: Scalar  # of a texel, as the shader sees it
    format: str | None = None  # of a storage texture
    access: Access = "read"

    @property
    def axes(self) -> int:
        """How many coordinates name a texel, apart from its layer."""
        return {"1d": 1, "2d": 2, "2d_array": 2}.get(self.dimension, 3)

    @property
    def is_arrayed(self) -> bool:
        return self.dimension.endswith("_array")

    def __str__(self) -> str:
        if self.kind == "storage":
            return f"{self.name}<{self.format}, {self.access}>"
        has_element = self.kind in ("sampled", "multisampled")
        return f"{self.name}<{self.element}>" if has_element else self.name


@dataclass(frozen=True)
class Sampler(Type):
    is_comparison: bool = False

    def __str__(self) -> str:
        return "sampler_comparison" if self.is_comparison else "sampler"


@dataclass(frozen=True)
class Opaque(Type):
    """A type that is known by name alone, such as a subgroup matrix, so that it can be refused."""

    name: str

    def __str__(self) -> str:
        return self.name


VOID = Opaque("void")


def scalar_of(type_: Type) -> Scalar | None:
    """The scalar that a scalar, vector, matrix, atomic or array of those is made of."""
    while isinstance(type_, Vector | Matrix | Atomic | Array):
        type_ = type_.element
    return type_ if isinstance(type_, Scalar) else None


def runtime_tail(type_: Type) -> tuple[int, Array] | None:
    """The offset and type of the runtime-sized array that a buffer's type is, or ends with."""
    offset = 0
    if isinstance(type_, Struct):
        offset, type_ = type_.members[-1].offset, type_.members[-1].type
    return (offset, type_) if isinstance(type_, Array) and type_.count is None else None


def struct_of(name: str, members: dict[str, Type]) -> Struct:
    """A struct whose members have no @align or @size."""
    return lay_out(name, [Member(key, each, 0) for key, each in members.items()])


def lay_out(name: str, members: list[Member]) -> Struct:
    """Gives each member its offset."""
    placed, end = [], 0
    for member in members:
        placed.append(replace(member, offset=round_up(end, member.align)))
        end = placed[-1].offset + member.size
    align = max(member.align for member in members)
    return Struct(name, tuple(placed), round_up(end, align), align)
