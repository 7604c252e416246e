"""Guesses what a shader's numbers should be from their names, so that it does some work."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from portbench.wgsl import types

USUAL_COUNT = 1024

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_AXES = (
    {"width", "w", "cols", "columns", "nx"},
    {"height", "h", "rows", "ny"},
    {"depth", "d", "nz"},
)
_EXTENTS = {"size", "sizes", "dim", "dims", "dimensions", "extent", "resolution", "shape", "grid"}
_COUNTS = {"n", "ne", "count", "len", "length", "size", "num", "total", "elements", "numel"}
_ZEROS = {"offset", "start", "base", "first", "index", "idx", "pad", "padding", "shift", "origin"}
_MATRIX_SIDES = {"m", "n", "k"}


@dataclass(frozen=True)
class Extent:
    """Of the whole problem: a count of elements, and the same laid out over three axes."""

    count: int
    axes: tuple[int, int, int]

    @classmethod
    def of(cls, count: int, dimensions: int) -> "Extent":
        """The axes never hold more than `count`."""
        axes, left = [1, 1, 1], count
        for axis in range(dimensions - 1):
            axes[axis] = min(1 << math.ceil(math.log2(left) / (dimensions - axis)), left)
            left //= axes[axis]
        axes[dimensions - 1] = left
        return cls(count, (axes[0], axes[1], axes[2]))

    @property
    def plane(self) -> tuple[int, int, int]:
        """The axes, for a shader that speaks of a width and a height though its grid is a line."""
        return Extent.of(self.count, 2).axes if self.axes[1:] == (1, 1) else self.axes


def words_of(name: str) -> set[str]:
    return {word.lower() for word in _WORDS.findall(name)}


def axis_named(path: str) -> int | None:
    """`path` is such as `params.size.x`."""
    *outer, last = path.split(".")
    if last in ("x", "y", "z") and outer and words_of(outer[-1]) & _EXTENTS:
        return "xyz".index(last)
    words = words_of(last)
    if words & _EXTENTS and (letters := words & {"x", "y", "z"}):
        return "xyz".index(min(letters))
    return next((axis for axis, names in enumerate(_AXES) if words & names), None)


def names_a_count(path: str) -> bool:
    return bool(words_of(path.rpartition(".")[2]) & _COUNTS) and axis_named(path) is None


def guess(
    path: str, scalar: types.Scalar, extent: Extent, siblings: Collection[str] = ()
) -> int | float:
    """`siblings` are the last names of the other numbers in the same variable."""
    *outer, last = path.split(".")
    is_part = bool(outer) and (last.isdigit() or last in ("x", "y", "z", "w"))
    words = words_of(outer[-1] if is_part else last)
    axis = None if is_part and last == "w" and len(outer) > 1 else axis_named(path)
    if scalar.kind == "float":
        if words & {"eps", "epsilon"}:
            return 1e-3
        if is_part and outer[-1].isdigit() and int(outer[-1]) < 4 and not last.isdigit():
            return float("xyzw".index(last) == int(outer[-1]))  # a matrix is the identity
        return 1.0 if axis is None else float(extent.plane[axis])
    if words & _ZEROS:
        return 0
    if "stride" in words:
        return extent.plane[0] if words & {"row", "y"} else 1
    if axis is not None:
        return extent.plane[axis]
    if last.lower() in _MATRIX_SIDES and len(_MATRIX_SIDES & {s.lower() for s in siblings}) > 1:
        return math.isqrt(extent.count)
    return extent.count if words & _COUNTS else 1


def guess_override(type_: types.Type, unset: int) -> int | float | bool:
    """For an override with no value. Most are the sides of a workgroup or of a tile."""
    if type_ is types.BOOL:
        return False
    if isinstance(type_, types.Scalar) and type_.kind == "float":
        return 1.0
    return 64 if unset == 1 else 8
