"""A shader's types as numpy sees their bytes."""

from typing import Any

import numpy as np

from portbench.errors import UsageError
from portbench.wgsl.types import (
    Array,
    Atomic,
    Matrix,
    Scalar,
    Struct,
    Type,
    Vector,
    round_up,
    runtime_tail,
)

_KINDS = {"signed": "i", "unsigned": "u", "float": "f"}


def size_of(type_: Type, length: int = 1) -> int:
    """In bytes, with `length` elements in a runtime-sized array."""
    if not (tail := runtime_tail(type_)):
        return type_.size
    offset, array = tail
    return round_up(offset + length * array.stride, type_.align)


def length_in(type_: Type, nbytes: int) -> int | None:
    """What arrayLength gives in a buffer of this size, if the type has a runtime-sized array."""
    if not (tail := runtime_tail(type_)):
        return None
    offset, array = tail
    return max(nbytes - offset, 0) // array.stride


def dtype_of(type_: Type, length: int = 1) -> np.dtype[Any]:
    """Covers the whole of a buffer, padding included. `length` is as for `size_of`."""
    match type_:
        case Scalar(kind=kind) if kind in _KINDS:
            return np.dtype(f"<{_KINDS[kind]}{type_.size}")
        case Atomic():
            return dtype_of(type_.element)
        case Vector():
            return _repeated(dtype_of(type_.element), type_.count)
        case Matrix():
            return _repeated(element_dtype(type_.column), type_.columns)
        case Array():
            return _repeated(element_dtype(type_.element), type_.count or length)
        case Struct(members=members):
            return np.dtype(
                {
                    "names": [member.name for member in members],
                    "formats": [dtype_of(member.type, length) for member in members],
                    "offsets": [member.offset for member in members],
                    "itemsize": size_of(type_, length),
                }
            )
    raise UsageError(f"a buffer cannot hold {type_}")


def element_dtype(type_: Type) -> np.dtype[Any]:
    """As an array holds it. A vec3 is padded there, so it is a record with the one field `xyz`."""
    dtype = dtype_of(type_)
    stride = round_up(type_.size, type_.align)
    if dtype.itemsize == stride:
        return dtype
    return np.dtype({"names": ["xyz"], "formats": [dtype], "itemsize": stride})


def _repeated(dtype: np.dtype[Any], count: int) -> np.dtype[Any]:
    return np.dtype((dtype.base, (count, *dtype.shape)))
