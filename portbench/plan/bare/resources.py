"""The buffer, texture or sampler for each variable of a bare shader."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from portbench import wgsl
from portbench.errors import UsageError
from portbench.model.fields import Array
from portbench.model.resources import NUMPY_TYPES, Buffer, Memory, Start, Texture
from portbench.plan.bare import arrays
from portbench.plan.bare.contents import Fill, buffer_fills, texture_fill
from portbench.plan.bare.guesses import Extent
from portbench.wgsl import tree, types

_SCALAR_NAMES = {numpy: name for name, numpy in NUMPY_TYPES.items()}
_SAMPLED_FORMATS = {"float": "rgba16float", "unsigned": "rgba32uint", "signed": "rgba32sint"}
_WIDEST_TEXTURE = 8192  # that WebGPU promises
_MOST_STRUCT_BYTES = 2**31 - 1  # numpy's limit

Given = Array | Sequence[int] | None  # contents, a size, or neither


@dataclass(frozen=True)
class Planned:
    variable: tree.Variable
    memory: Memory
    size: tuple[int, ...]  # as `--buffer` would give it; empty if the shader fixes it
    array: Array | None
    fills: list[Fill]  # if it starts as data, and there is no array


def given_size(variable: tree.Variable, given: Given) -> tuple[int, ...]:
    """The length of its runtime-sized array, or the extents of its texture."""
    type_, name = variable.type, variable.name
    if given is None:
        return ()
    if isinstance(type_, types.Texture):
        axes = arrays.texture_axes(type_)
        if isinstance(given, np.ndarray):
            arrays.texture_format(name, given, type_)
            return tuple(reversed(given.shape[:axes]))
        if type_.dimension == "cube" and len(given) == 2:
            return (*given, 6)
        if len(given) != axes:
            form = "x".join(["W", "H", "D" if type_.dimension == "3d" else "LAYERS"][:axes])
            raise UsageError(f"`{name}` is a {type_}, so --buffer takes {name}={form}")
        return tuple(given)
    if isinstance(type_, types.Sampler):
        raise UsageError(f"`{name}` is a sampler, which has no size and no contents")
    if not types.runtime_tail(type_):
        fixed = type_.count if isinstance(type_, types.Array) else 1
        if not isinstance(given, np.ndarray) and math.prod(given) != fixed:
            raise UsageError(f"`{name}` is a {type_}, so the shader fixes its size")
        return ()
    if not isinstance(given, np.ndarray):
        return (math.prod(given),)
    if isinstance(type_, types.Struct):
        tail = type_.members[-1].name
        has_tail = tail in (given.dtype.names or ()) and given.dtype[tail].shape
        return (given.dtype[tail].shape[0] if has_tail else 1,)
    assert isinstance(type_, types.Array)
    element = wgsl.element_dtype(type_.element)
    return (arrays.for_buffer(name, given, element, None).size // math.prod(element.shape),)


def plan_memory(
    variable: tree.Variable, given: Given, extent: Extent, is_read: bool, is_written: bool
) -> Planned:
    array = given if isinstance(given, np.ndarray) else None
    start: Start = "data" if is_read or not is_written or array is not None else "poison"
    plan = _texture if isinstance(variable.type, types.Texture) else _buffer
    return plan(variable, given_size(variable, given), array, extent, start, is_written)


def _buffer(
    variable: tree.Variable,
    size: tuple[int, ...],
    array: Array | None,
    extent: Extent,
    start: Start,
    is_written: bool,
) -> Planned:
    type_, name = variable.type, variable.name
    if types.runtime_tail(type_):
        size = size or (extent.count,)
    length = size[0] if size else 1
    if isinstance(type_, types.Array):
        element, count = wgsl.element_dtype(type_.element), type_.count or length
    elif wgsl.size_of(type_, length) > _MOST_STRUCT_BYTES:
        raise UsageError(f"`{name}` is one struct, which is limited to 2 GiB")
    else:
        element, count = wgsl.dtype_of(type_, length), 1
    fills = buffer_fills(name, type_, extent)
    if array is not None:
        array, fills = arrays.for_buffer(name, array, element, count), []
    elif start == "data" and is_written and all(x == Fill(x.path, "constant", 0) for x in fills):
        start = "zero"  # what is only stored to stays poisoned, so that storing a zero shows
    dtype: Any = element.base if element.base.names else _SCALAR_NAMES[element.base.name]
    # A uniform's binding is rounded up as its struct is.
    align = max(16 // element.base.itemsize, 1) if variable.space == "uniform" else 1
    buffer = Buffer(dtype, count * math.prod(element.shape), start, align, is_written)
    return Planned(variable, buffer, size, array, fills if start == "data" else [])


def _texture(
    variable: tree.Variable,
    size: tuple[int, ...],
    array: Array | None,
    extent: Extent,
    start: Start,
    is_written: bool,
) -> Planned:
    type_ = variable.type
    assert isinstance(type_, types.Texture)
    size = size or _usual_size(type_, extent)
    if array is None:
        format_ = type_.format or _SAMPLED_FORMATS[type_.element.kind]
    else:
        format_ = arrays.texture_format(variable.name, array, type_)
    is_layered = len(size) == 3 and type_.dimension != "3d"
    extents, layers = (size[:2], size[2]) if is_layered else (size, 1)
    texture = Texture(format_, extents, start, layers, is_written)
    fills = [texture_fill(texture)] if start == "data" and array is None else []
    return Planned(variable, texture, size, array, fills)


def _usual_size(type_: types.Texture, extent: Extent) -> tuple[int, ...]:
    width, height, depth = (min(each, _WIDEST_TEXTURE) for each in extent.plane)
    match type_.dimension:
        case "1d":
            return (min(extent.count, _WIDEST_TEXTURE),)
        case "2d":
            return width, height
        case "2d_array":
            return width, height, depth
        case "3d":
            return extent.axes if extent.axes[2] > 1 else Extent.of(extent.count, 3).axes
    return width, width, 6
