"""Guesses what a shader's numbers should be from their names, so that it does some work."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from portbench.wgsl import types

USUAL_COUNT = 1024

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_AXES = (
    {"width", "w", "cols", "ncols", "columns", "nx"},
    {"height", "h", "rows", "nrows", "ny"},
    {"depth", "d", "nz"},
)
_EXTENTS = {"size", "sizes", "dim", "dims", "dimensions", "extent", "resolution", "shape", "grid"}
_COUNTS = {"n", "ne", "count", "len", "length", "size", "num", "total", "elements", "numel"}
_ZEROS = {"offset", "start", "base", "first", "index", "idx", "pad", "padding", "shift", "origin"}
_TOTALS = {"size", "total", "elements", "numel", "threads"}
_FEW = {"sample", "samples", "iterations", "steps", "bounces", "lights"}  # for each invocation
_LOWER_BOUNDS = {"min", "lower"}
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
    if words & {"ne", "dim", "shape"} and (numbered := _tensor_axis(last)) is not None:
        return min(numbered, 2)
    if words & _EXTENTS and (letters := words & {"x", "y", "z"}):
        return "xyz".index(min(letters))
    return next((axis for axis, names in enumerate(_AXES) if words & names), None)


def _tensor_axis(name: str) -> int | None:
    """As in `ne1` or `stride_src2`. Axis 0 is the contiguous one."""
    return int(name[-1]) if name.endswith(("0", "1", "2", "3")) else None


def _is_a_factor(name: str) -> bool:
    """Such as `n_heads` or `seq_len`: a count of something that need not be the elements."""
    words = words_of(name)
    return names_a_count(name) and len(words) > 1 and not words & (_TOTALS | _ZEROS)


def names_a_count(path: str) -> bool:
    return bool(words_of(path.rpartition(".")[2]) & _COUNTS) and axis_named(path) is None


def guess(
    path: str, scalar: types.Scalar, extent: Extent, siblings: Collection[str] = ()
) -> int | float:
    """`siblings` are the last names of the other numbers in the same variable."""
    *outer, last = path.split(".")
    is_part = bool(outer) and (last.isdigit() or last in ("x", "y", "z", "w"))
    words = words_of(outer[-1] if is_part else last)
    is_in_vector = len(outer) > 1 or set(siblings) == set("xyzw")
    axis = None if is_part and last == "w" and is_in_vector else axis_named(path)
    if scalar.kind == "float":
        if words & {"eps", "epsilon"}:
            return 1e-3
        if is_part and outer[-1].isdigit() and int(outer[-1]) < 4 and not last.isdigit():
            return float("xyzw".index(last) == int(outer[-1]))  # a matrix is the identity
        if words & _LOWER_BOUNDS and (is_part or words & {"x", "y", "z"}):
            return -1.0  # the corner of a box, which then holds the made-up floats
        if words & {"count", "num"}:  # unlike a size or a length, this is no distance
            return float(guess(path, types.U32, extent, siblings))
        return 1.0 if axis is None else float(extent.plane[axis])
    if words & {"last", "end"}:
        return extent.count
    if words & _ZEROS:
        return 0
    if "stride" in words:
        inner_axes = _tensor_axis(last) or int(bool(words & {"row", "y"}))
        return math.prod(extent.plane[:inner_axes])
    if axis is not None:
        return extent.plane[axis]
    if last.lower() in _MATRIX_SIDES and len(_MATRIX_SIDES & {s.lower() for s in siblings}) > 1:
        return math.isqrt(extent.count)
    if words & _FEW:
        return 4
    if _is_a_factor(last) and (factors := sum(map(_is_a_factor, siblings))) > 1:
        return 1 << max((extent.count.bit_length() - 1) // factors, 1)  # loops over them may nest
    return extent.count if words & _COUNTS else 1


def guess_override(type_: types.Type, unset: int) -> int | float | bool:
    """For an override with no value. Most are the sides of a workgroup or of a tile."""
    if type_ is types.BOOL:
        return False
    if isinstance(type_, types.Scalar) and type_.kind == "float":
        return 1.0
    return 64 if unset == 1 else 8
