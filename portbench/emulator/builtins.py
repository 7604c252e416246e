"""The builtin functions that need nothing but their arguments."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from portbench.emulator.types import DTYPES, Numeric
from portbench.emulator.values import Data, Value, aligned, cast, concrete, numeric, record, unify

Builtin = Callable[..., Value]
Formula = Callable[..., Any]


def _on_numbers(formula: Formula, floating: bool = False) -> Builtin:
    def builtin(*arguments: Value) -> Value:
        values = unify(arguments, floating)
        return numeric(values[0].type.scalar, formula(*aligned(values)))

    return builtin


def _dot(a: Data, b: Data) -> Any:
    return (a * b).sum(axis=1, dtype=a.dtype)


def _length(a: Data) -> Any:
    return np.sqrt(_dot(a, a)) if a.ndim > 1 else np.abs(a)


def _clamp(x: Data, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


def _smoothstep(low: Data, high: Data, x: Data) -> Any:
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _refract(incident: Data, normal: Data, ratio: Data) -> Any:
    cosine = _dot(normal, incident)[:, None]
    k = 1 - ratio * ratio * (1 - cosine * cosine)
    return np.where(k < 0, 0, ratio * incident - (ratio * cosine + np.sqrt(k)) * normal)


_SAME_IN_NUMPY = (
    "ceil cos cosh degrees exp exp2 floor log log2 radians sin sinh sqrt tan tanh trunc"
)
_FLOAT_FORMULAS: dict[str, Formula] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh", "tan2")
    },
    "cross": np.cross,
    "determinant": np.linalg.det,
    "distance": lambda a, b: _length(a - b),
    "faceForward": lambda a, b, c: np.where(_dot(b, c)[:, None] < 0, a, -a),
    "fma": lambda a, b, c: a * b + c,
    "fract": lambda x: x - np.floor(x),
    "inverseSqrt": lambda x: 1 / np.sqrt(x),
    "length": _length,
    "mix": lambda a, b, t: a * (1 - t) + b * t,
    "normalize": lambda a: a / _length(a)[:, None],
    "pow": np.power,
    "quantizeToF16": lambda x: x.astype(np.float16),
    "reflect": lambda a, normal: a - 2 * _dot(normal, a)[:, None] * normal,
    "refract": _refract,
    "round": np.rint,
    "saturate": lambda x: _clamp(x, 0, 1),
    "smoothstep": _smoothstep,
    "step": lambda edge, x: edge <= x,
    "transpose": lambda matrix: matrix.swapaxes(1, 2),
}
_NUMBER_FORMULAS: dict[str, Formula] = {
    "abs": np.abs,
    "clamp": _clamp,
    "dot": _dot,
    "max": np.maximum,
    "min": np.minimum,
    "sign": np.sign,
}


def _on_bits(formula: Formula) -> Builtin:
    """The formula gets the operand as int64, so that it can shift by up to 32."""

    def builtin(operand: Value) -> Value:
        type, data = concrete(operand)
        return numeric(type.scalar, formula(data.astype(np.int64)))

    return builtin


def _bit_length(x: Data) -> Any:
    return np.frexp(x & 0xFFFFFFFF)[1]


_BIT_FORMULAS: dict[str, Formula] = {
    "countLeadingZeros": lambda x: 32 - _bit_length(x),
    "countOneBits": lambda x: np.bitwise_count(x & 0xFFFFFFFF),
    "countTrailingZeros": lambda x: np.where(x == 0, 32, _bit_length(x & -x) - 1),
    "firstLeadingBit": lambda x: _bit_length(np.where(x < 0, ~x, x)) - 1,
    "firstTrailingBit": lambda x: _bit_length(x & -x) - 1,
    "reverseBits": lambda x: sum((x >> bit & 1) << 31 - bit for bit in range(32)),
}


def _bit_field(operands: list[Value], offset: Value, count: Value) -> list[Any]:
    *data, start, width = (d.astype(np.int64) for d in aligned([*operands, offset, count]))
    start = np.minimum(start, 32)
    return [*data, start, np.minimum(width, 32 - start)]


def _extract_bits(operand: Value, offset: Value, count: Value) -> Value:
    operand = concrete(operand)
    x, start, width = _bit_field([operand], offset, count)
    field = x >> start & (1 << width) - 1
    if operand.type.scalar == "i32":
        field -= (field & (1 << width) >> 1) * 2
    return numeric(operand.type.scalar, field)


def _insert_bits(operand: Value, bits: Value, offset: Value, count: Value) -> Value:
    operands = [concrete(value) for value in unify((operand, bits))]
    x, new, start, width = _bit_field(operands, offset, count)
    mask = (1 << width) - 1 << start
    return numeric(operands[0].type.scalar, x & ~mask | new << start & mask)


def _select(if_false: Value, if_true: Value, condition: Value) -> Value:
    options = unify((if_false, if_true))
    no, yes, chosen = aligned([*options, condition])
    return numeric(options[0].type.scalar, np.where(chosen, yes, no))


def _frexp(operand: Value) -> Value:
    type, data = concrete(unify([operand], floating=True)[0])
    fraction, exponent = np.frexp(data)
    return record(fract=Value(type, fraction), exp=numeric("i32", exponent))


def _modf(operand: Value) -> Value:
    type, data = concrete(unify([operand], floating=True)[0])
    fraction, whole = np.modf(data)
    return record(fract=Value(type, fraction), whole=Value(type, whole))


def _ldexp(operand: Value, exponent: Value) -> Value:
    type, data = unify([operand], floating=True)[0]
    return Value(type, np.ldexp(data, cast(exponent, "i32").data))


def _pack(stored: str, scalar: str, convert: Formula, vector: Value) -> Value:
    data = np.ascontiguousarray(convert(cast(vector, scalar).data).astype(stored))
    return numeric("u32", data.view(np.uint32)[:, 0])


def _unpack(stored: str, scalar: str, convert: Formula, word: Value) -> Value:
    parts = np.ascontiguousarray(cast(word, "u32").data[:, None]).view(stored)
    return numeric(scalar, convert(parts.astype(DTYPES[scalar])))


def _packing() -> dict[str, Builtin]:
    table: dict[str, Builtin] = {}

    def add(name: str, stored: str, scalar: str, pack: Formula, unpack: Formula) -> None:
        table[f"pack{name}"] = functools.partial(_pack, stored, scalar, pack)
        table[f"unpack{name}"] = functools.partial(_unpack, stored, scalar, unpack)

    def add_normalised(name: str, stored: str) -> None:
        top, low = np.iinfo(stored).max, -1 if stored[0] == "i" else 0
        add(
            name,
            stored,
            "f32",
            lambda x: np.floor(0.5 + top * _clamp(x, low, 1)),
            lambda x: np.maximum(x / top, low),
        )

    def add_bytes(letter: str, stored: str, scalar: str) -> None:
        limits = np.iinfo(stored)
        add(f"4x{letter}8", stored, scalar, np.asarray, np.asarray)
        table[f"pack4x{letter}8Clamp"] = functools.partial(
            _pack, stored, scalar, lambda x: _clamp(x, limits.min, limits.max)
        )
        unpack = table[f"unpack4x{letter}8"]
        table[f"dot4{letter}8Packed"] = lambda a, b: numeric(
            scalar, _dot(unpack(a).data, unpack(b).data)
        )

    for name, stored in {
        "4x8snorm": "i1",
        "4x8unorm": "u1",
        "2x16snorm": "i2",
        "2x16unorm": "u2",
    }.items():
        add_normalised(name, stored)
    add("2x16float", "f2", "f32", np.asarray, np.asarray)
    add_bytes("I", "i1", "i32")
    add_bytes("U", "u1", "u32")
    return table


def _vote(reduce: Formula, operand: Value) -> Value:
    return numeric("bool", reduce(operand.data.reshape(len(operand.data), -1), axis=1))


def bitcast(type: Numeric, operand: Value) -> Value:
    if operand.type.scalar == "abstract-int":
        operand = cast(operand, "u32")
    data = np.ascontiguousarray(concrete(operand).data)
    return Value(type, data.view(DTYPES[type.scalar]).reshape(len(data), *type.shape))


BUILTINS: dict[str, Builtin] = {
    **{name: _on_numbers(formula, floating=True) for name, formula in _FLOAT_FORMULAS.items()},
    **{name: _on_numbers(formula) for name, formula in _NUMBER_FORMULAS.items()},
    **{name: _on_bits(formula) for name, formula in _BIT_FORMULAS.items()},
    **_packing(),
    "all": functools.partial(_vote, np.all),
    "any": functools.partial(_vote, np.any),
    "extractBits": _extract_bits,
    "frexp": _frexp,
    "insertBits": _insert_bits,
    "ldexp": _ldexp,
    "modf": _modf,
    "select": _select,
}
