"""WGSL's operators, with its rules for overflow, shifts and division by zero."""

from typing import Any

import numpy as np

from portbench.emulator.types import FLOATS
from portbench.emulator.values import Data, Value, aligned, cast, numeric, unify

_COMPARISONS: dict[str, Any] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_ARITHMETIC: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.fmod,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
}


def prefix(operator: str, operand: Value) -> Value:
    return Value(operand.type, -operand.data if operator == "-" else ~operand.data)


def binary(operator: str, left: Value, right: Value) -> Value:
    if operator in ("<<", ">>"):
        return _shift(operator, left, right)
    if left.type == right.type:
        a, b = left.data, right.data
    else:
        left, right = unify((left, right))
        a, b = aligned((left, right))
    scalar, ranks = left.type.scalar, (left.data.ndim, right.data.ndim)
    if operator in _COMPARISONS:
        return numeric("bool", _COMPARISONS[operator](a, b))
    if operator == "*" and min(ranks) > 1 and max(ranks) == 3:
        return numeric(scalar, _matrix_product(left.data, right.data))
    if operator in "/%" and scalar not in FLOATS:
        return numeric(scalar, _divide(operator, a, b))
    return numeric(scalar, _ARITHMETIC[operator](a, b))


def _shift(operator: str, left: Value, right: Value) -> Value:
    bits = 8 * left.data.itemsize
    amount = (cast(right, "u32").data % bits).astype(left.data.dtype)
    return Value(left.type, left.data << amount if operator == "<<" else left.data >> amount)


def _divide(operator: str, a: Data, b: Data) -> Data:
    """Truncates. Where the quotient is undefined, WGSL divides by 1."""
    undefined = b == 0
    if a.dtype.kind == "i":
        undefined = undefined | ((a == np.iinfo(a.dtype).min) & (b == -1))
    divisor = np.where(undefined, 1, b)
    remainder: Data = np.fmod(a, divisor)
    return remainder if operator == "%" else (a - remainder) // divisor


def _matrix_product(a: Data, b: Data) -> Any:
    """Matrices are stored by column, so each product is numpy's with its operands swapped."""
    if b.ndim == 2:
        return np.matmul(b[:, None, :], a)[:, 0]
    if a.ndim == 2:
        return np.matmul(b, a[:, :, None])[:, :, 0]
    return np.matmul(b, a)
