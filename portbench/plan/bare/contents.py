"""Made-up contents of a buffer or a texture, as arrays and as the code that makes them."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from portbench import wgsl
from portbench.model.fields import Array, FieldPath, field_of
from portbench.model.resources import Memory, Texture
from portbench.plan.bare.guesses import Extent, guess
from portbench.wgsl import types


class Fill(NamedTuple):
    """Of one field: floats from `least` up to `most`, integers likewise, or `least` alone."""

    path: FieldPath
    kind: Literal["floats", "integers", "constant"]
    least: float
    most: float = 0

    def values(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        if self.kind == "floats":
            return rng.uniform(self.least, self.most, shape)
        if self.kind == "integers":
            return rng.integers(int(self.least), int(self.most), shape)
        return np.full(shape, self.least)

    def code(self, shape: str) -> str:
        if self.kind == "constant":
            return f"np.full({shape}, {self.least})"
        method = "uniform" if self.kind == "floats" else "integers"
        return f"rng.{method}({self.least}, {self.most}, {shape})"

    def __str__(self) -> str:
        if self.kind == "constant":
            named = f"{'.'.join(self.path)}={self.least}".removeprefix("=")
            return named if self.least else "zeros"
        return f"random {self.kind} in [{self.least}, {self.most})"


def buffer_fills(name: str, type_: types.Type, extent: Extent) -> list[Fill]:
    """Integers could be indices, so they stay below the count. A lone one could be a count."""
    fills = []
    for path, leaf, is_lone in _leaves(type_, (), True):
        scalar = types.scalar_of(leaf)
        assert scalar is not None
        if isinstance(leaf, types.Atomic):
            fills.append(Fill(path, "constant", 0))
        elif scalar.kind == "float":
            fills.append(Fill(path, "floats", -1, 1))
        elif is_lone:
            first = (name, *path, "x") if isinstance(leaf, types.Vector) else (name, *path)
            fills.append(Fill(path, "constant", guess(".".join(first), scalar, extent)))
        else:
            fills.append(Fill(path, "integers", 0, extent.count))
    return fills


def _leaves(
    type_: types.Type, path: FieldPath, is_lone: bool
) -> Iterator[tuple[FieldPath, types.Type, bool]]:
    if isinstance(type_, types.Struct):
        for member in type_.members:
            yield from _leaves(member.type, (*path, member.name), is_lone)
    elif isinstance(type_, types.Array | types.Matrix):
        inner = type_.element if isinstance(type_, types.Array) else type_.column
        is_padded = isinstance(inner, types.Vector) and bool(wgsl.element_dtype(inner).names)
        yield from _leaves(inner, (*path, "xyz") if is_padded else path, False)
    else:
        yield path, type_, is_lone


def texture_fill(texture: Texture) -> Fill:
    if texture.element.kind == "f":
        return Fill((), "floats", 0, 1)
    return Fill((), "integers", 0, min(int(np.iinfo(texture.element).max) + 1, 256))


def made_up(memory: Memory, fills: list[Fill], rng: np.random.Generator) -> Array:
    values = np.zeros(memory.count, memory.element)
    for fill in fills:
        field = field_of(values, fill.path)
        field[...] = fill.values(rng, field.shape)
    return values
