"""Values across all lanes at once: their conversions, construction and taking apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from portbench.emulator import types
from portbench.emulator.types import DTYPES, FLOATS, Array, Numeric, Struct, Type

Data = NDArray[Any]

_RANKS = {"abstract-int": 0, "abstract-float": 1}
_CONCRETE = {"abstract-int": "i32", "abstract-float": "f32"}


class Value(NamedTuple):
    """The first axis of `data` is the lane, or has length 1 if all lanes agree.

    Numeric data has the type's own dtype and shape. Arrays and structs are rows of raw words.
    """

    type: Any
    data: Data


def numeric(scalar: str, data: Data) -> Value:
    return Value(Numeric(scalar, data.shape[1:]), data.astype(DTYPES[scalar], copy=False))


def encode(value: Value) -> Data:
    type, data = value
    if not isinstance(type, Numeric):
        return data
    if type.scalar == "bool":
        data = data.astype(np.uint32)
    if type.shape[1:] == (3,):
        data = np.pad(data, ((0, 0), (0, 0), (0, 1)))
    return np.ascontiguousarray(data).reshape(len(data), -1).view(np.uint32)


def decode(type: Type, words: Data) -> Value:
    if not isinstance(type, Numeric):
        return Value(type, words)
    data = (
        words != 0
        if type.scalar == "bool"
        else np.ascontiguousarray(words).view(DTYPES[type.scalar])
    )
    if len(type.shape) == 2:
        return Value(type, data.reshape(len(data), type.shape[0], -1)[:, :, : type.shape[1]])
    return Value(type, data.reshape(len(data), *type.shape))


def zero(type: Type) -> Value:
    return decode(type, np.zeros((1, types.size(type)), np.uint32))


def leaf_scalar(type: Type) -> str | None:
    if isinstance(type, Array):
        return leaf_scalar(type.element)
    return type.scalar if isinstance(type, Numeric) else None


def cast(value: Value, scalar: str | None) -> Value:
    """Converts each component as `i32(x)` and its kin do."""
    type, data = value
    source = leaf_scalar(type)
    if scalar is None or source == scalar:
        return value
    if isinstance(type, Array):
        parts = [cast(element(value, index), scalar) for index in range(type.count or 0)]
        return construct(Array(parts[0].type, type.count), parts)
    if source in FLOATS and scalar in ("i32", "u32"):
        # Saturates at the last integer that the float type can hold.
        limits = np.iinfo(DTYPES[scalar])
        top = np.nextafter(data.dtype.type(limits.max + 1), data.dtype.type(0))
        data = np.clip(np.nan_to_num(data), limits.min, top)
    return Value(Numeric(scalar, type.shape), data.astype(DTYPES[scalar]))


def coerce(value: Value, type: Type) -> Value:
    """The conversion that happens unasked, which only abstract values undergo."""
    if value.type != type and leaf_scalar(value.type) in _RANKS:
        value = cast(value, leaf_scalar(type))
    if value.type != type:
        raise TypeError("a value has another type than its place")
    return value


def concrete(value: Value) -> Value:
    return cast(value, _CONCRETE.get(leaf_scalar(value.type) or ""))


def unify(values: Sequence[Value], floating: bool = False) -> list[Value]:
    """Gives abstract values the scalar type of the others."""
    scalars = {leaf_scalar(value.type) for value in values} | (
        {"abstract-float"} if floating else set()
    )
    if len(scalars) == 1:
        return list(values)
    if len(scalars - _RANKS.keys()) > 1:
        raise TypeError("operands have different types")
    common = max(scalars, key=lambda scalar: _RANKS.get(scalar or "", 2))
    return [cast(value, common) for value in values]


def aligned(values: Sequence[Value]) -> list[Data]:
    """The data, shaped so that a scalar spreads over a vector or a matrix."""
    rank = max(value.data.ndim for value in values)
    return [v.data.reshape(v.data.shape + (1,) * (rank - v.data.ndim)) for v in values]


def _side_by_side(parts: Sequence[Data]) -> Data:
    lanes = max(map(len, parts))
    flat = [part.reshape(len(part), -1) for part in parts]
    return np.concatenate([np.broadcast_to(p, (lanes, p.shape[1])) for p in flat], axis=1)


def construct(type: Type, parts: Sequence[Value]) -> Value:
    if not parts:
        return zero(type)
    if isinstance(type, Numeric):
        data = _side_by_side([cast(part, type.scalar).data for part in parts])
        if data.shape[1] == 1 and type.shape:
            data = np.repeat(data, type.shape[0], axis=1)
        return Value(type, data.reshape(len(data), *type.shape))
    if isinstance(type, Struct):
        places = [(member.type, member.offset) for member in type.members]
    else:
        places = [(type.element, i * types.stride(type.element)) for i in range(type.count or 0)]
    words = np.zeros((max(len(part.data) for part in parts), types.size(type)), np.uint32)
    for (place, offset), part in zip(places, parts, strict=True):
        words[:, offset : offset + types.size(place)] = encode(coerce(part, place))
    return Value(type, words)


def element(value: Value, index: int | Data) -> Value:
    """The index must be in range in every lane."""
    type, count = types.elements(value.type)
    is_array = isinstance(value.type, Array)
    data = value.data.reshape(len(value.data), count or 0, -1) if is_array else value.data
    picked = data[:, index] if isinstance(index, int) else data[np.arange(len(data)), index]
    return decode(type, picked[:, : types.size(type)]) if is_array else Value(type, picked)


def component_indices(swizzle: str) -> list[int]:
    return ["xyzwrgba".index(letter) % 4 for letter in swizzle]


def member(value: Value, name: str) -> Value:
    if isinstance(value.type, Struct):
        _, type, offset = value.type.member(name)
        return decode(type, value.data[:, offset : offset + types.size(type)])
    indices = component_indices(name)
    return numeric(value.type.scalar, value.data[:, indices if len(name) > 1 else indices[0]])


def record(**fields: Value) -> Value:
    """A struct of the kind that some builtins return."""
    layout = [(n, v.type, types.align(v.type), types.size(v.type)) for n, v in fields.items()]
    return construct(types.make_struct(layout), list(fields.values()))
