"""The elementary functions on doubles, which WebAssembly lacks. Each is good to about 1e-15."""

import math

from portbench.emulator.runtime.subset import copysign, f64_bits, from_f64_bits, nearest, sqrt

LN2 = math.log(2)
# Each constant in two parts, of which the first is short enough to multiply exactly.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_QUARTER_HIGH = float.fromhex("0x1.921fb544p+0")
_QUARTER_LOW = float.fromhex("0x1.0b4611a626331p-34")
_LEAST_NORMAL = 2.0**-1022


def power_of_two(exponent: int) -> float:
    return from_f64_bits((exponent + 1023) << 52)


def scaled(x: float, exponent: int) -> float:
    exponent = min(max(exponent, -2044), 2046)
    return x * power_of_two(exponent // 2) * power_of_two(exponent - exponent // 2)


def exponent_of(x: float) -> int:
    """That of the highest bit that is set."""
    shift = 64 if abs(x) < _LEAST_NORMAL else 0
    return ((f64_bits(x * power_of_two(shift)) >> 52) & 0x7FF) - 1023 - shift


def _exp_less_one(small: float) -> float:
    total = 0.0
    for step in range(14):
        total = (1.0 + total) * small * (1.0 / float(14 - step))
    return total


def exp(x: float) -> float:
    x = min(max(x, -800.0), 800.0)
    doublings = nearest(x / LN2)
    rest = x - doublings * _LN2_HIGH - doublings * _LN2_LOW
    return scaled(1.0 + _exp_less_one(rest), int(doublings))


def exp2(x: float) -> float:
    x = min(max(x, -1200.0), 1200.0)
    return scaled(exp((x - nearest(x)) * LN2), int(nearest(x)))


def _odd_series(x: float, square: float) -> float:
    """atanh(x) if `square` is x * x, and atan(x) if it is minus that. x is at most 0.2."""
    total = 0.0
    for step in range(12):
        total = total * square + 1.0 / float(23 - 2 * step)
    return x * total


def log2(x: float) -> float:
    if x == 0.0:
        return -math.inf
    if not 0.0 < x < math.inf:
        return x if x > 0.0 else math.nan
    exponent = exponent_of(x)
    if scaled(x, -exponent) > sqrt(2.0):
        exponent += 1
    near_one = scaled(x, -exponent)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    return float(exponent) + 2.0 * _odd_series(ratio, ratio * ratio) / LN2


def log(x: float) -> float:
    return log2(x) * LN2


def sine(x: float, quarters: int) -> float:
    """Of x plus so many quarter turns."""
    whole = nearest(x / (math.pi / 2.0))
    rest = min(max(x - whole * _QUARTER_HIGH - whole * _QUARTER_LOW, -1.0), 1.0)
    quarters += int(whole)
    total, is_odd = 1.0, 1 - (quarters & 1)
    for step in range(9):
        degree = 18 - 2 * step + is_odd
        total = 1.0 - total * (rest * rest / float(degree * (degree - 1)))
    if is_odd:
        total *= rest
    return -total if quarters & 2 else total


def atan(x: float) -> float:
    small = 1.0 / x if abs(x) > 1.0 else x
    for _ in range(2):  # halves the angle
        small /= 1.0 + sqrt(1.0 + small * small)
    angle = 4.0 * _odd_series(small, -small * small)
    return copysign(math.pi / 2.0, x) - angle if abs(x) > 1.0 else angle


def atan2(y: float, x: float) -> float:
    if x == 0.0:
        return y if y == 0.0 else copysign(math.pi / 2.0, y)
    return atan(y / x) + (copysign(math.pi, y) if x < 0.0 else 0.0)


def sinh(x: float) -> float:
    if abs(x) < 0.3:
        return (_exp_less_one(x) - _exp_less_one(-x)) / 2.0
    return (exp(x) - exp(-x)) / 2.0


def cosh(x: float) -> float:
    return (exp(x) + exp(-x)) / 2.0


def atanh(x: float) -> float:
    return _odd_series(x, x * x) if abs(x) < 0.2 else log((1.0 + x) / (1.0 - x)) / 2.0


def asinh(x: float) -> float:
    root = sqrt(x * x + 1.0)
    return atanh(x / root) if abs(x) < 0.2 else copysign(log(abs(x) + root), x)
