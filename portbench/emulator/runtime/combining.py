"""Joins two scalars of any kind, for atomics and subgroup operations."""

from portbench.emulator.runtime import floats
from portbench.emulator.runtime.integers import is_less, wrapped
from portbench.emulator.runtime.records import FLOAT, Combine


def combined(how: int, kind: int, a: int, b: int, mark: int, site: int) -> tuple[int, int]:
    if how == Combine.EXCHANGE:
        return b, mark
    if not kind & FLOAT:
        return wrapped(_of_integers(how, kind, a, b), kind), mark
    if how == Combine.MIN:
        return floats.least(kind, a, b, mark, site)
    if how == Combine.MAX:
        return floats.most(kind, a, b, mark, site)
    x, y = floats.number(a, kind), floats.number(b, kind)
    total = x + y if how == Combine.ADD else x - y if how == Combine.SUB else x * y
    return floats.result(total, kind, mark, site)


def _of_integers(how: int, kind: int, a: int, b: int) -> int:
    if how == Combine.ADD:
        return a + b
    if how == Combine.SUB:
        return a - b
    if how == Combine.MUL:
        return a * b
    if how == Combine.MIN:
        return a if is_less(kind, a, b) else b
    if how == Combine.MAX:
        return b if is_less(kind, a, b) else a
    return a & b if how == Combine.AND else a | b if how == Combine.OR else a ^ b
