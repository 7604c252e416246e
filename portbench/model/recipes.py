"""Says in a few bytes how a large array is made, so that a packed page can make it again.

`pack/page/contents.mjs` follows these recipes, bit for bit.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct

from portbench.model.fields import Array
from portbench.model.kernel import Expected, Given
from portbench.model.reference import Part


class Stream(Struct, frozen=True):
    """A place in the output of numpy's PCG64. Its 128-bit numbers are in hexadecimal."""

    state: str
    increment: str
    spare: int | None = None  # the half of a 64-bit output that a 32-bit draw has left over

    @classmethod
    def of(cls, generator: np.random.BitGenerator) -> Self:
        held: Any = generator.state
        spare = held["uinteger"] if held["has_uint32"] else None
        return cls(hex(held["state"]["state"]), hex(held["state"]["inc"]), spare)

    def generator(self) -> np.random.Generator:
        bits = np.random.PCG64(0)
        bits.state = {
            "bit_generator": "PCG64",
            "state": {"state": int(self.state, 16), "inc": int(self.increment, 16)},
            "has_uint32": int(self.spare is not None),
            "uinteger": self.spare or 0,
        }
        return np.random.Generator(bits)


class Drawn(Struct, frozen=True, tag="drawn"):
    """Uniform random numbers from `low` up to `low + span`, each made of so many random `bits`."""

    stream: Stream
    count: int
    bits: int
    kind: Literal["floats", "integers"] = "floats"
    low: float = 0
    span: float = 1
    element: str = "f4"  # what they are stored as, in numpy's spelling
    table: tuple[int, ...] = ()  # if there is one, each integer picks what is stored from it
    spikes: tuple[float, float] | None = None  # floats from the first up are scaled by the second

    def numbers(self, count: int) -> Array:
        """The first so many, before they are stored."""
        rng = self.stream.generator()
        if self.kind == "integers":
            integers: Array = rng.integers(0, int(self.span), count, np.dtype(f"uint{self.bits}"))
            return integers.astype(np.int64) + int(self.low) if self.low else integers
        floats: Array = rng.random(count, np.dtype(f"float{self.bits}"))
        if (self.low, self.span) != (0, 1):
            floats = self.low + self.span * floats
        return with_spikes(floats, self.spikes)


def with_spikes(values: Array, spikes: tuple[float, float] | None) -> Array:
    if spikes:
        threshold, factor = spikes
        values[values >= threshold] *= factor
    return values


class Stencil(Struct, frozen=True, tag="stencil"):
    """A formula at each inner point of a grid of f32, worked out in f64. The border is poison.

    Each of its `steps` takes the result of the one before as the first input, with the same border.
    """

    inputs: tuple[str, ...]
    extents: tuple[int, ...]  # x first
    radius: int
    formula: str
    steps: int
    # The result is a bound: it gains this much, and this share of its own size.
    absolute: float
    relative: float

    @property
    def count(self) -> int:
        return math.prod(self.extents)


@dataclass(frozen=True)
class Formula:
    """Stands in for an array in numpy code, and writes down the arithmetic as JavaScript."""

    text: str

    @classmethod
    def element(cls, which_input: int, offset: int = 0) -> Self:
        return cls(f"input{which_input}[i + {offset}]")

    def _with(self, operator: str, other: "Formula | float") -> "Formula":
        operand = other.text if isinstance(other, Formula) else repr(float(other))
        return Formula(f"({self.text} {operator} {operand})")

    def __add__(self, other: "Formula | float") -> "Formula":
        return self._with("+", other)

    def __sub__(self, other: "Formula | float") -> "Formula":
        return self._with("-", other)

    def __mul__(self, other: "Formula | float") -> "Formula":
        return self._with("*", other)

    __rmul__ = __mul__


Recipes = dict[tuple[str, Part], Drawn | Stencil]  # for all of a buffer but its padding


@dataclass(frozen=True)
class DataWithRecipes:
    """What a kernel's `data` returns if `pack` could not find out by itself how it is made."""

    items: Iterable[Given | Expected]
    recipes: Callable[[], Recipes]

    def __iter__(self) -> Iterator[Given | Expected]:
        return iter(self.items)
