"""WGSL's types, and their layout in 32-bit words."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DTYPES: dict[str, Any] = {
    "bool": np.bool_,
    "abstract-int": np.int64,
    "abstract-float": np.float64,
    "i32": np.int32,
    "u32": np.uint32,
    "f32": np.float32,
    "f64": np.float64,
}
FLOATS = ("abstract-float", "f32", "f64")


class Numeric(NamedTuple):
    """A scalar, a vector of shape (n,), or a matrix of shape (columns, rows)."""

    scalar: str
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Array:
    element: "Type"
    count: int | None  # None: as long as its buffer


class Member(NamedTuple):
    name: str
    type: "Type"
    offset: int


@dataclass(frozen=True)
class Struct:
    members: tuple[Member, ...]
    size: int
    align: int

    def member(self, name: str) -> Member:
        return {member.name: member for member in self.members}[name]


Type = Numeric | Array | Struct


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def scalar_words(scalar: str) -> int:
    return 2 if np.dtype(DTYPES[scalar]).itemsize == 8 else 1


@functools.cache
def align(type: Type) -> int:
    match type:
        case Numeric(scalar, shape):
            return scalar_words(scalar) * (round_up(shape[-1], 2) if shape else 1)
        case Array():
            return align(type.element)
    return type.align


@functools.cache
def size(type: Type) -> int:
    match type:
        case Numeric(_, (columns, _)):
            return columns * align(type)
        case Numeric(scalar, shape):
            return scalar_words(scalar) * (shape[0] if shape else 1)
        case Array():
            return (type.count or 1) * stride(type.element)
    return type.size


def stride(element: Type) -> int:
    return round_up(size(element), align(element))


def elements(type: Type) -> tuple[Type, int | None]:
    """What indexing gives, and how many there are."""
    if isinstance(type, Array):
        return type.element, type.count
    assert isinstance(type, Numeric)
    return Numeric(type.scalar, type.shape[1:]), type.shape[0]


def make_struct(fields: list[tuple[str, Type, int, int]]) -> Struct:
    """Lays out fields given as (name, type, alignment, size)."""
    members, end = [], 0
    for name, type, alignment, length in fields:
        members.append(Member(name, type, round_up(end, alignment)))
        end = members[-1].offset + length
    widest = max(field[2] for field in fields)
    return Struct(tuple(members), round_up(end, widest), widest)


def scalars(type: Type, offset: int = 0) -> Iterator[tuple[int, str]]:
    """The offset and type of each scalar within a type, in order."""
    if isinstance(type, Struct):
        for member in type.members:
            yield from scalars(member.type, offset + member.offset)
    elif isinstance(type, Numeric) and not type.shape:
        yield offset, type.scalar
    else:
        element, count = elements(type)
        for index in range(count or 0):
            yield from scalars(element, offset + index * stride(element))


@functools.lru_cache(maxsize=256)
def occupied(type: Type) -> NDArray[np.int64]:
    """The words that hold data. A store leaves the padding between them alone."""
    if isinstance(type, Struct):
        return np.concatenate([member.offset + occupied(member.type) for member in type.members])
    if isinstance(type, Numeric) and len(type.shape) < 2:
        return np.arange(size(type))
    element, count = elements(type)
    return (np.arange(count or 1)[:, None] * stride(element) + occupied(element)).reshape(-1)
